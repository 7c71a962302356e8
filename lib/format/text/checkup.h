/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The doctor's results as text. */
#pragma once

#include <stdio.h>

#include "model/checkup.h"

/* Returns 0 or -ENOMEM; a write error is left on the stream. */
int rscope_write_checkup(FILE *out, const struct rscope_checkup *checkup, bool json);
