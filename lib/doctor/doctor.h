/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What can be seen and controlled on this host, what cannot, and the command that would fix it. */
#pragma once

#include "model/checkup.h"
#include "util/error.h"

struct rscope_doctor_options {
	const char *sysfs;
	const struct rscope_addr *peer; /* NULL for none */
	bool own_sysfs;			/* it is the running kernel's */
};

/* It sends no packet and changes nothing. Free the checkup either way. */
int rscope_doctor(const struct rscope_doctor_options *options, struct rscope_checkup *checkup,
		  struct rscope_error *error);
