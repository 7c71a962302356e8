/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The line with which 'rdmascope run' ends. */
#pragma once

#include "verbs/preload/tally.h"

/* Says what was controlled, or why nothing was. */
void tell_closing_line(const struct rscope_run_tally *tally);

/*
 * Has that done when this process ends, whatever it has become by then and however it ends. Names
 * the tally in the environment and returns it, or returns NULL with errno set.
 */
struct rscope_run_tally *arrange_closing_line(void);
