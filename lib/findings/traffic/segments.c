// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/traffic/segments.h"

/* More would leave no room in the evidence. The report lists them all. */
#define MOST_SAID 2

struct losses {
	const struct rscope_path_segment *said[MOST_SAID];
	const struct rscope_path_segment *first; /* on the way out, whether or not it lost any */
	const struct rscope_path_segment *last;
	size_t segments;
	uint64_t requests;
	uint64_t responses;
	uint64_t read_responses;
	uint64_t undecided;
	uint64_t reordered;
};

static struct losses losses_of(const struct rscope_flow *flow,
			       const struct rscope_snapshot *snapshot)
{
	struct rscope_key hosts = rscope_flow_hosts(flow);
	struct losses losses = { 0 };

	for (int back = 0; back < 2; back++) {
		const struct rscope_path_segment *segment;
		size_t count =
			rscope_segments_between(&snapshot->path, back ? &hosts.dst : &hosts.src,
						back ? &hosts.src : &hosts.dst, &segment);

		for (; count; count--, segment++) {
			/* TCP's data goes both ways in one flow. */
			uint64_t lost = flow->iwarp ? segment->lost
					: back	    ? segment->lost_responses
						    : segment->lost - segment->lost_responses;

			*(back ? &losses.responses : &losses.requests) += lost;
			losses.read_responses += back ? segment->lost_read_responses : 0;
			losses.undecided += segment->undecided;
			losses.reordered += segment->reordered;
			if (lost && losses.segments++ < MOST_SAID)
				losses.said[losses.segments - 1] = segment;
			if (!back) {
				losses.first = losses.first ?: segment;
				losses.last = segment;
			}
		}
	}
	return losses;
}

uint64_t rscope_read_loss_onset(const struct rscope_flow *flow,
				const struct rscope_context *context)
{
	if (!context->snapshot->path.segments.count ||
	    !rscope_flow_count(flow, RSCOPE_RETRANSMITTED) ||
	    !flow->tally.operations[RSCOPE_OP_READ_REQUEST].packets)
		return 0;
	return rscope_onset_if(flow, losses_of(flow, context->snapshot).read_responses,
			       RSCOPE_SIGN_TIMEOUT);
}

bool rscope_say_segments(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	struct losses losses = losses_of(cases->first, cases->context->snapshot);

	if (!losses.segments) {
		if (losses.first && !losses.undecided)
			rscope_say(finding, " Nothing was lost between %s and %s while both ran%s.",
				   losses.first->from, losses.last->to,
				   losses.reordered ? ", but packets were reordered there" : "");
		return false;
	}
	for (size_t i = 0; i < rscope_min(losses.segments, MOST_SAID); i++)
		rscope_say(finding, "%s%s", *finding->evidence ? " " : "",
			   rscope_loss_words(losses.said[i]).s);
	if (losses.segments > MOST_SAID)
		rscope_say(finding, " Packets were lost in %s too.",
			   PLURAL(losses.segments - MOST_SAID, "more segment"));
	rscope_cite(finding, "lost_between_points", losses.requests + losses.responses);
	/* The observation point is the one nearest the requester. */
	finding->place = RSCOPE_RESPONDERS_SIDE;
	finding->lost = !losses.responses ? RSCOPE_LOST_REQUESTS
			: losses.requests ? RSCOPE_LOST_BOTH
					  : RSCOPE_LOST_RESPONSES;
	return true;
}
