// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/verbs/failure.h"

const char *rscope_verb_cause_name(unsigned int cause)
{
	static const char *const names[RSCOPE_VERB_CAUSES] = {
		[RSCOPE_CAUSE_MEMLOCK] = "memlock",
		[RSCOPE_CAUSE_BAD_ADDRESS] = "bad-address",
		[RSCOPE_CAUSE_EMPTY_GID] = "empty-gid",
		[RSCOPE_CAUSE_NO_NEIGHBOUR] = "no-neighbour",
		[RSCOPE_CAUSE_NO_ROUTE] = "no-route",
		[RSCOPE_CAUSE_GID_MISMATCH] = "gid-mismatch",
		[RSCOPE_CAUSE_BAD_MASK] = "bad-mask",
	};

	return names[cause];
}

const char *rscope_connect_outcome_name(unsigned int outcome)
{
	static const char *const names[RSCOPE_CONNECT_OUTCOMES] = {
		[RSCOPE_CONNECT_REJECTED] = "rejected",
		[RSCOPE_CONNECT_UNANSWERED] = "unanswered",
		[RSCOPE_CONNECT_NO_ADDRESS] = "unresolved",
		[RSCOPE_CONNECT_ERROR] = "error",
	};

	return names[outcome];
}
