/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a capture holds that the engine cannot follow. */
#pragma once

#include <stdint.h>

#include "datapath/wire/cursor.h"

#define RSCOPE_SURVEYED_KINDS 32

/* Beside enum rscope_numbering: the frame ends before anything can be told. */
#define RSCOPE_CUT_EARLY (RSCOPE_BTH_OPCODE + 1)

struct rscope_unknown {
	uint64_t frames;
	uint16_t number;
	uint8_t numbering;
};

struct rscope_survey {
	uint64_t frames;
	uint64_t unknown_frames;			    /* that may or may not hold RDMA */
	struct rscope_unknown kinds[RSCOPE_SURVEYED_KINDS]; /* the commonest first */
};

static inline bool rscope_is_mostly_unknown(const struct rscope_survey *survey)
{
	return survey->unknown_frames > survey->frames / 2;
}
