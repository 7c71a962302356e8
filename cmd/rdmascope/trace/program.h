/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The traced program: a child that gets our signals, and whose status we end with. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "util/error.h"

struct program {
	pid_t pid;
	int signal_fd;
	int status; /* as from wait() */
	bool has_ended;
	bool has_descendants; /* itself included */
	bool was_interrupted; /* we passed it a signal that asks it to end */
	bool is_given_up;     /* such a signal came after its end */
};

/* Returns 0, or the exit status after saying why it could not be run. */
int start_program(struct program *program, char **argv);

/* Call it when signal_fd is readable. */
void attend_to_program(struct program *program);

/* Returns its exit status, or dies of the signal that it did. */
int end_like(const struct program *program);

/* Why no library can be preloaded into it, with the remedy; or NULL. */
const char *why_untraceable(const char *name);
