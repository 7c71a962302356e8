/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The packets around a report's findings: for --write, and for the page's plots. */
#pragma once

#include "session.h"

/* Refuses a --write that cannot work, or that would harm a capture. */
int packets_check(const struct settings *settings, struct rscope_error *error);

/* Before the source opens. Gives the session a ring if its captures will need one. */
int packets_prepare(struct session *session, struct settings *settings, struct rscope_error *error);

/* Once the source has finished. Fills the snapshot's excerpts, and saves what --write asks for. */
int packets_collect(struct session *session, const struct settings *settings,
		    struct rscope_error *error);
