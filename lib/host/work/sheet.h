/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads one traced process's sheet into the model. Any byte of it may be a lie, or in mid-change.
 */
#pragma once

#include "model/host.h"
#include "proto/trace.h"

struct rscope_sheet_row {
	uint64_t life; /* 0 while there is nothing to show */
	uint64_t read_ns;
	struct rscope_local_qp qp;
};

/* It starts as zeroes, but for the owner. */
struct rscope_sheet_copy {
	struct rscope_owner owner;
	uint64_t lives;
	uint32_t gaps;
	bool is_cut;				   /* it has more slots than were read */
	RSCOPE_LIST(struct rscope_sheet_row) rows; /* by slot */
	RSCOPE_LIST(struct rscope_failed_verb) verbs;
	RSCOPE_LIST(struct rscope_failed_connect) connects;
};

/*
 * Reads at most @most_slots. With @has_ended nothing changes any more, and all its QPs have gone.
 * Returns 0 or -ENOMEM.
 */
int rscope_read_sheet(struct rscope_sheet_copy *copy, int fd, size_t most_slots, bool has_ended,
		      uint64_t now_ns);
void rscope_sheet_copy_free(struct rscope_sheet_copy *copy);
