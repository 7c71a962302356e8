/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A bounded sample of each file's packets. A packet is picked by its digest, so in all files alike.
 */
#pragma once

#include "source/capture/file.h"
#include "source/points/clocks.h"

#define RSCOPE_NOTED_HOST_PAIRS 16

struct rscope_sample {
	uint64_t digest;
	uint64_t ns;
	uint32_t hosts;
	bool way;
	bool numbered; /* it has an IP id, so a resend is not its twin */
	bool leading;  /* some file begins with it */
	bool repeated;
};

struct rscope_sampled_file {
	const char *path;
	uint64_t first_ns; /* 0 if it has no frame */
	uint64_t last_ns;
	uint64_t packets;
	uint32_t host_pairs[RSCOPE_NOTED_HOST_PAIRS];
	size_t host_pair_count;
	RSCOPE_LIST(struct rscope_sample) samples; /* by digest, and each digest once */
	bool thinned;				   /* so not every packet is a sample */
	bool shares;				   /* packets with another point */
	int point;				   /* negative until it has one */
};

/* Reads each file through. One that cannot be read has no samples. Returns 0 or -ENOMEM. */
int rscope_sample_files(struct rscope_sampled_file *files, size_t count,
			struct rscope_input_control *control);

/*
 * Adds an anchor for each sample that both have, unless those look like resends in a later part of
 * one capture. Returns 0 or -ENOMEM.
 */
int rscope_find_anchors(const struct rscope_sampled_file *base,
			const struct rscope_sampled_file *other, rscope_anchors *anchors);
