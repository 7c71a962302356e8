/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Rules that judge each direction of a probe. */
#pragma once

#include "findings/evidence.h"

struct rscope_probe_rule {
	bool (*holds)(const struct rscope_probe *probe,
		      const struct rscope_probe_direction *direction);
	/* It gives the advice too, where its kind is also found in other ways. */
	void (*explain)(struct rscope_finding *finding, const struct rscope_probe *probe,
			const struct rscope_probe_direction *direction);
};

struct rscope_finding_kind;

/* Returns 0 or -ENOMEM. */
int rscope_apply_probe_rule(struct rscope_snapshot *snapshot,
			    const struct rscope_finding_kind *kind);

/* For kinds that rules/probe.c does not have. */
extern const struct rscope_probe_rule rscope_probed_silence, rscope_probed_loss, rscope_probed_size;
