/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turns the engine's state for one flow into the model's. */
#pragma once

#include "model/flow.h"

/*
 * @rtts is the QP's whole histogram. @ended: no more packets will come, so what was waiting on one
 * is settled. Those that return anything return 0 or -ENOMEM.
 */
int rscope_describe_qp(struct rscope_flow *flow, const struct rscope_key *key,
		       const struct rscope_qp *qp, const struct rscope_rtts *rtts, bool ended);
void rscope_describe_unmatched(struct rscope_flow *flow, const struct rscope_key *key,
			       const struct rscope_unmatched *unmatched);
int rscope_describe_datagrams(struct rscope_flow *flow, const struct rscope_key *key,
			      const struct rscope_datagrams *datagrams);

/* The flow must have its ->iwarp. */
int rscope_describe_stream(struct rscope_flow *flow, const struct rscope_key *key,
			   const struct rscope_stream *stream);
