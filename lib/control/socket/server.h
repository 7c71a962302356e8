/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Serves the agent's socket on a thread, so that neither clients nor updates wait for the other. */
#pragma once

#include "format/files.h"
#include "util/error.h"

struct rscope_server;

/* Root and the agent's own user may ask, and so may members of @group if there is such a group. */
int rscope_server_open(const char *path, const char *group, rscope_content *report,
		       const void *context, struct rscope_server **server,
		       struct rscope_error *error);
void rscope_server_close(struct rscope_server *server);

/* Readable when a client needs a report, which rscope_server_serve() writes in its own thread. */
int rscope_server_fd(const struct rscope_server *server);
void rscope_server_serve(struct rscope_server *server);

/* The report has changed. It is written once, when somebody next asks. */
void rscope_server_update(struct rscope_server *server);
