/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The file that --html names. Both functions do nothing without that option. */
#pragma once

#include "command.h"
#include "model/history/history.h"

/* Tries the path before any work is done. Returns 0 or a negative errno. */
int check_page_file(const struct settings *settings, struct rscope_error *error);

/* Returns the exit status, having complained if the page could not be written. */
int write_page_file(const struct settings *settings, const struct rscope_snapshot *snapshot,
		    const struct rscope_history *history);
