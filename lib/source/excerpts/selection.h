/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The packets around findings: chosen in one pass, and then saved or made into marks. */
#pragma once

#include <stdio.h>

#include "source/excerpts/ring.h"

#define RSCOPE_MOST_SELECTED 32

struct rscope_selection;

/* @snapshot must stay as it is meanwhile. With @whole, payload is kept. NULL without memory. */
struct rscope_selection *rscope_selection_new(const struct rscope_snapshot *snapshot, bool whole);
void rscope_selection_free(struct rscope_selection *selection);

/* Passes over a finding that no packet can show, and any after RSCOPE_MOST_SELECTED. */
void rscope_selection_add(struct rscope_selection *selection, const struct rscope_finding *finding);

/* Each fills the selection. This one is from @ring, or if that is NULL from the source's hooks. */
int rscope_select_from_ring(struct rscope_selection *selection, const struct rscope_source *source,
			    struct rscope_ring *ring, struct rscope_error *error);

/* Reads the captures again, and gives up if @stop_fd is readable. */
int rscope_select_from_files(struct rscope_selection *selection,
			     const struct rscope_source_options *options, int stop_fd,
			     struct rscope_error *error);

/* What was found for one finding. */
struct rscope_selected {
	const struct rscope_finding *finding; /* NULL past the last */
	size_t frames;
	bool too_late; /* the ring no longer held its beginning */
};

struct rscope_selected rscope_selected(const struct rscope_selection *selection, size_t index);

/* How many findings came after the most that it takes. */
size_t rscope_selection_left_out(const struct rscope_selection *selection);

/* Adds to the excerpts of @snapshot, which is the selection's. Returns 0 or -ENOMEM. */
int rscope_mark_selection(const struct rscope_selection *selection,
			  struct rscope_snapshot *snapshot);

/* Some of a selection's findings, which share a file. */
struct rscope_selection_part {
	const struct rscope_selection *selection;
	size_t first;
	size_t count;
};

/* Writes a struct rscope_selection_part as pcapng. Returns 0 or -ENOMEM. */
int rscope_write_selection(FILE *out, const void *part);
