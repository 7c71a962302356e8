/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What 'limit list' prints. */
#pragma once

#include <stdio.h>

#include "model/control.h"

/* Returns 0 or -ENOMEM. */
int rscope_write_limits(FILE *out, const struct rscope_control *control, bool json);
