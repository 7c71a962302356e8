// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* From a finding's packets to the points of a plot. */
#include <errno.h>

#include "model/finding.h"
#include "source/excerpts/window.h"
#include "util/hash.h"

#define NO_MARK RSCOPE_MARK_KINDS

struct sighting {
	uint32_t capture_point;
	uint16_t ip_id;
	bool seen;
};

struct marker {
	const struct rscope_flow *flow;
	struct rscope_excerpt *excerpt;
	struct rscope_hash sightings; /* of requests, by their place in the sequence */
	uint64_t modulus;
	uint64_t latest; /* widened from one modulus up, so that it can step back */
	uint64_t highest;
	uint64_t asked_up_to; /* the highest when a NAK last came */
};

static uint64_t widen(struct marker *marker, uint32_t number)
{
	if (!marker->latest)
		marker->latest = marker->modulus + number;
	else if (marker->excerpt->counts_bytes)
		marker->latest += (int32_t)(number - (uint32_t)marker->latest);
	else
		marker->latest += rscope_psn_distance(number, marker->latest);
	return marker->latest;
}

/* A packet that fills a hole was resent, unless the flow reorders and nobody asked for it. */
static int request_kind(struct marker *marker, const struct rscope_packet *packet,
			uint64_t sequence)
{
	struct sighting *earlier = rscope_hash_find_or_add(
		&marker->sightings,
		&(struct rscope_key){ .id = sequence, .scope = sequence >> 32 });
	bool resent;

	if (!earlier)
		return -ENOMEM;
	if (earlier->seen && (earlier->capture_point != packet->capture_point ||
			      (packet->ip_id && earlier->ip_id == packet->ip_id)))
		return NO_MARK; /* the capture's own copy */
	resent = earlier->seen ||
		 (sequence < marker->highest &&
		  rscope_flow_count(marker->flow, RSCOPE_RETRANSMITTED) &&
		  (!marker->flow->reorder_depth || sequence <= marker->asked_up_to));
	*earlier = (struct sighting){ packet->capture_point, packet->ip_id, true };
	marker->highest = rscope_max(marker->highest, sequence);
	return resent ? RSCOPE_MARK_RESEND : RSCOPE_MARK_REQUEST;
}

static int response_kind(struct marker *marker, const struct rscope_roce_fields *roce)
{
	if (roce->operation != RSCOPE_OP_ACK)
		return RSCOPE_MARK_RESPONSE;
	if (rscope_is_ack(roce->syndrome))
		return RSCOPE_MARK_ACK;
	marker->asked_up_to = marker->highest;
	if (rscope_is_rnr_nak(roce->syndrome))
		return RSCOPE_MARK_RNR_NAK;
	return roce->syndrome == RSCOPE_NAK_SEQUENCE ? RSCOPE_MARK_SEQUENCE_NAK
						     : RSCOPE_MARK_FATAL_NAK;
}

/* Returns a kind of mark, NO_MARK or -ENOMEM. Its sequence is then the marker's latest. */
static int kind_of(struct marker *marker, const struct rscope_packet *packet)
{
	const struct rscope_flow *flow = marker->flow;
	bool forth = rscope_travels_with(flow, false, packet);
	bool back = flow->responses_only ? forth : rscope_travels_with(flow, true, packet);

	if (packet->kind == RSCOPE_ROCE_REQUEST && forth && !flow->responses_only)
		return request_kind(marker, packet, widen(marker, packet->roce.psn));
	if (packet->kind == RSCOPE_ROCE_RESPONSE && back) {
		widen(marker, packet->roce.psn);
		return response_kind(marker, &packet->roce);
	}
	if (packet->kind != RSCOPE_TCP_SEGMENT)
		return NO_MARK;
	if (forth && packet->payload_bytes)
		return request_kind(marker, packet, widen(marker, packet->tcp.seq));
	if (!back || !(packet->tcp.flags & RSCOPE_TCP_ACK))
		return NO_MARK;
	widen(marker, packet->tcp.ack);
	return RSCOPE_MARK_ACK;
}

static int by_time(const void *left, const void *right)
{
	const struct rscope_mark *a = left, *b = right;

	return rscope_compare(a->ns, b->ns) ?: rscope_compare(a->sequence, b->sequence);
}

/* The lowest number is left as it was on the wire. */
static void settle(struct rscope_excerpt *excerpt, uint64_t modulus)
{
	int64_t lowest = INT64_MAX;

	rscope_list_for_each(mark, &excerpt->marks)
		if ((int64_t)mark->sequence < lowest)
			lowest = (int64_t)mark->sequence;
	rscope_list_for_each(mark, &excerpt->marks)
		mark->sequence -= (uint64_t)lowest & ~(modulus - 1);
	rscope_list_sort(&excerpt->marks, by_time);
}

static int mark_flow(const struct rscope_window *window, const struct rscope_flow *flow,
		     struct rscope_excerpt *excerpt)
{
	struct marker marker = { .flow = flow, .excerpt = excerpt };
	int err = 0;

	excerpt->finding = rscope_finding_key(window->finding);
	excerpt->src = rscope_flow_src_text(flow);
	excerpt->dst = rscope_flow_dst_text(flow);
	excerpt->counts_bytes = flow->origin.protocol == RSCOPE_IWARP;
	marker.modulus = 1ULL + (excerpt->counts_bytes ? UINT32_MAX : RSCOPE_24_BITS);
	rscope_hash_init(&marker.sightings, sizeof(struct sighting));
	rscope_frames_for_each(frame, &window->frames)
	{
		struct rscope_packet packet;
		struct rscope_mark *mark;
		int kind;

		rscope_parse_record(&frame->record, &packet);
		kind = kind_of(&marker, &packet);
		if (kind == NO_MARK)
			continue;
		mark = kind < 0 ? NULL : rscope_list_add(&excerpt->marks);
		if (!mark) {
			err = -ENOMEM;
			break;
		}
		*mark = (struct rscope_mark){ packet.arrival.now, marker.latest, kind };
	}
	rscope_hash_clear(&marker.sightings);
	settle(excerpt, marker.modulus);
	return err;
}

int rscope_mark_selection(const struct rscope_selection *selection,
			  struct rscope_snapshot *snapshot)
{
	for (size_t i = 0; i < selection->count; i++) {
		const struct rscope_window *window = &selection->windows[i];

		for (int j = 0; j < RSCOPE_FINDING_FLOWS && window->finding->flows[j]; j++) {
			struct rscope_excerpt *excerpt = rscope_list_add(&snapshot->excerpts);

			if (!excerpt || mark_flow(window, window->finding->flows[j], excerpt))
				return -ENOMEM;
			if (!excerpt->marks.count)
				snapshot->excerpts.count--;
		}
	}
	return 0;
}
