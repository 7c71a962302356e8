/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Starting a program with one of our libraries preloaded, for 'run' and 'trace'. */
#pragma once

#include <limits.h>

#include "util/error.h"

/* Gives the folder of a library that is installed with this program. */
int find_library(const char *library, char folder[PATH_MAX], struct rscope_error *error);

/* Adds @library, which is installed with this program, to the environment's LD_PRELOAD. */
int preload_library(const char *library, struct rscope_error *error);

/* Puts @item after what the variable has, with @separator between them. */
int append_to_variable(const char *variable, const char *separator, const char *item,
		       struct rscope_error *error);

/* Says why exec failed, and returns the exit status that a shell would. */
int tell_not_run(const char *program, int err);
