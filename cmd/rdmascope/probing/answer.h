/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Listening for probes, as 'probe --listen' and the agent both do. */
#pragma once

#include "../common/command.h"
#include "probe/listener.h"

/* A prober needs them too. */
int load_probe_verbs(const struct rscope_probe_verbs **verbs, struct rscope_error *error);

int answer_probes(const struct settings *settings, struct rscope_probe_listener **listener,
		  struct rscope_error *error);
