/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whom to probe, and like what: from the command line, a host file, or a job's QPs. */
#pragma once

#include "../common/command.h"

typedef RSCOPE_LIST(struct rscope_target) target_list;

/* Returns 0, or -EINVAL for bad usage, or another negative errno. Free the list either way. */
int list_targets(struct settings *settings, target_list *targets, struct rscope_error *error);
