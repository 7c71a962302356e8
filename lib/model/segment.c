// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/segment.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "util/text.h"

static int compare_hosts(const struct rscope_path_segment *segment, const struct rscope_addr *src,
			 const struct rscope_addr *dst)
{
	return memcmp(&segment->src, src, sizeof(*src)) ?: memcmp(&segment->dst, dst, sizeof(*dst));
}

static int along_the_path(const void *left, const void *right)
{
	const struct rscope_path_segment *a = left, *b = right;

	return compare_hosts(a, &b->src, &b->dst) ?: rscope_compare(a->position, b->position) ?: strcmp(a->from, b->from) ?: strcmp(a->to, b->to);
}

void rscope_sort_segments(struct rscope_path *path)
{
	rscope_list_sort(&path->segments, along_the_path);
}

size_t rscope_segments_between(const struct rscope_path *path, const struct rscope_addr *src,
			       const struct rscope_addr *dst,
			       const struct rscope_path_segment **first)
{
	const struct rscope_path_segment *all = path->segments.items;
	size_t low = 0, high = path->segments.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_hosts(&all[middle], src, dst) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < path->segments.count && !compare_hosts(&all[high], src, dst))
		high++;
	*first = high > low ? &all[low] : NULL;
	return high - low;
}

struct rscope_loss_words rscope_loss_words(const struct rscope_path_segment *segment)
{
	struct rscope_loss_words words;

	snprintf(words.s, sizeof(words.s),
		 "%" PRIu64 " of %s from %s passed %s and never reached %s%s.", segment->lost,
		 rscope_count_text(segment->sent, "packet").s, rscope_addr_text(&segment->src).s,
		 segment->from, segment->to,
		 segment->assumes_running ? ", if that capture was running" : "");
	return words;
}
