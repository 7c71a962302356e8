/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A completion or an asynchronous event says why a QP failed. */
#pragma once

#include "findings/verbs/qps.h"

struct rscope_qp_spell rscope_death_spell(const struct rscope_judged_qp *judged);
void rscope_explain_death(struct rscope_finding *finding, const struct rscope_judged_qp *first);

/* The rule of each kind of finding that a status or an event leads to. */
#define RSCOPE_QP_DEATHS                                 \
	{                                                \
		rscope_death_spell, rscope_explain_death \
	}

/* "a WRITE of 4096 bytes". */
struct rscope_text rscope_request_text(unsigned int kind, uint32_t bytes);

/* For a request that got no answer: says what the QP's past suggests. */
void rscope_say_past(struct rscope_finding *finding, const struct rscope_local_qp *qp,
		     uint32_t bytes);

/* How long the QP resends before it fails, or 0 if that is not known or has no end. */
uint64_t rscope_retrying_ns(const struct rscope_local_qp *qp);
