/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reliable multicast groups, as 'group' and the report print them. */
#pragma once

#include <stdio.h>

#include "model/control.h"

/* The first @count groups, each with a table of its members. */
void rscope_write_group_tables(FILE *out, const struct rscope_control *control, size_t count);

/* These two return 0 or -ENOMEM. */
int rscope_write_groups(FILE *out, const struct rscope_control *control, bool json);

/* What the sender and each member are to connect to. */
int rscope_write_new_group(FILE *out, const struct rscope_group_page *page, bool json);
