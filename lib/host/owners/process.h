/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What /proc says of a process. */
#pragma once

#include "model/owner.h"

/* When a thread began, in ticks since boot, or 0 if it cannot be seen. PIDs recur; the pair not. */
uint64_t rscope_thread_start(uint32_t thread);

/* Describes the process of @thread. If /proc does not show it, the owner is "?" with that PID. */
void rscope_describe_process(uint32_t thread, struct rscope_owner *owner);

/* Sets the cgroup, job and pod, with its name, from /proc/PID/cgroup in version 1, 2 or both. */
void rscope_parse_cgroups(const char *text, struct rscope_owner *owner);
