/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The packets around a finding, as far as a plot of PSN against time needs them. */
#pragma once

#include <stdint.h>

#include "datapath/wire/packet.h"
#include "util/list.h"
#include "util/text.h"

enum rscope_mark_kind {
	RSCOPE_MARK_REQUEST,
	RSCOPE_MARK_RESEND,
	RSCOPE_MARK_RESPONSE, /* that carries data */
	RSCOPE_MARK_ACK,
	RSCOPE_MARK_SEQUENCE_NAK,
	RSCOPE_MARK_RNR_NAK,
	RSCOPE_MARK_FATAL_NAK,
	RSCOPE_MARK_KINDS,
};

struct rscope_mark {
	uint64_t ns;
	uint64_t sequence; /* a PSN or TCP's number, widened so that it does not wrap */
	uint8_t kind;
};

/* Of one flow of a finding's. */
struct rscope_excerpt {
	struct rscope_key finding; /* as rscope_finding_key() gives it */
	struct rscope_text src;	   /* the flow's ends, for a person */
	struct rscope_text dst;
	bool counts_bytes;		       /* the sequence is TCP's */
	RSCOPE_LIST(struct rscope_mark) marks; /* in the order of their times */
};
