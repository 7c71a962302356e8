// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <string.h>

#include "cases.h"

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	if (!strcmp(argv[1], "receiver"))
		return receiver_cases();
	if (!strcmp(argv[1], "reliable"))
		return reliable_cases();
	return !strcmp(argv[1], "qp") ? qp_cases() : provider_cases();
}
