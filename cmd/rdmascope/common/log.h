/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Standard error, which is the agent's log. */
#pragma once

#include <sys/stat.h>

#include "util/error.h"

/* Writes a line. Text from outside is defused. Any thread may call it. */
void tell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* From here on, tell() does not wait for the log's reader. Returns 0 or a negative errno. */
int spool_log(struct rscope_error *error);

/* Gives the reader a moment to take what is left. */
void drain_log(void);

/* Keeps lines out of the middle of a record, if that goes to the log's @file too. */
void pause_log_for(const struct stat *file);
void resume_log_for(const struct stat *file);
