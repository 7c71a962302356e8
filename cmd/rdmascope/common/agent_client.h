/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the commands that ask 'agent --control' for something have in common. */
#pragma once

#include "command.h"
#include "model/throttle.h"

/* Returns the exit status. */
typedef int action(int fd, const struct settings *settings);

/* Runs @act on a connection to the agent, and returns the exit status. */
int act_through_agent(action *act, const struct settings *settings);

/* Adds all that @request lists to @control. Returns 0, or a negative errno with the reply worded.
 */
int fetch_rows(int fd, enum rscope_request_kind request, enum rscope_throttle_kind kind,
	       struct rscope_control *control, struct rscope_reply *reply);

/* Tells why, and returns the exit status. */
int refused(const struct rscope_reply *reply);

/* For options that do not go with an action. Words the error, and returns NULL. */
action *wrong_options(const struct settings *settings, const char *usage,
		      struct rscope_error *error);

/* The exit status after output whose writer returned @err, which is 0 or -ENOMEM. */
int finish_output(int err);
