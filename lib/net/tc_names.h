/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Names by which a running rdmascope tells others in its network namespace what is its own. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* Returns a descriptor that has that name until it is closed; -EADDRINUSE if another one has. */
int rscope_tc_hold(const char *kind, __u32 id);

bool rscope_tc_is_held(const char *kind, __u32 id);
