// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Prints the table of counters that docs/reference/output.md must contain. */
#include "format/format.h"

int main(void)
{
	rscope_write_metric_reference(stdout);
	return 0;
}
