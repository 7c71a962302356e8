/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Puts fq on an interface, and puts back what was there, even after its agent was killed. */
#pragma once

#include "util/error.h"

/*
 * Returns a descriptor that marks the qdisc as in use, or a negative errno. -EALREADY, with no
 * error worded, means that the interface has a suitable fq that is not ours to remove.
 */
int rscope_fq_install(unsigned int ifindex, const char *name, struct rscope_error *error);

/*
 * Restores the interface unless somebody has that descriptor open. Returns 1 if it did, 0 if there
 * was nothing to do, or a negative errno.
 */
int rscope_fq_restore(unsigned int ifindex);
