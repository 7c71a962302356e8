/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Says who failed first, or that the recordings do not tell. */
#pragma once

#include "findings/incident/waits.h"

/* Sets the first host and the verdict, if anybody waited. Returns 0 or -ENOMEM. */
int rscope_give_verdict(struct rscope_chronicle *chronicle, const struct rscope_waits *waits);
