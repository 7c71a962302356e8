// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/points/absences.h"

#include <errno.h>

#include "datapath/wire/roce.h"

#define MOST_PENDING 131072
#define MOST_LISTED 100000

/* A request is sent at most eight times. */
#define TRIES 8

/* A request that was sent this often, and never answered, did not arrive. */
#define HOPELESS_TRIES 3

#define PSN_MASK 0xffffffU
#define BLOCK_BITS 8
#define BLOCKS_AHEAD 8
#define ANSWER_ID (1U << 31)

struct pending {
	struct rscope_absence latest; /* of a time when both captures ran */
	struct rscope_absence outside[TRIES];
	uint64_t first_ns;
	uint32_t points;
	uint8_t outside_count;
	uint8_t tries;
	bool tcp;
	bool answer;
	bool read_response;
};

struct answer {
	uint64_t ns;
	uint32_t psn; /* the last that has arrived */
};

void rscope_absences_init(struct rscope_absences *absences)
{
	rscope_hash_init(&absences->pending, sizeof(struct pending));
	rscope_hash_init(&absences->answers, sizeof(struct answer));
}

void rscope_absences_free(struct rscope_absences *absences)
{
	rscope_hash_clear(&absences->pending);
	rscope_hash_clear(&absences->answers);
}

static bool is_answered(const struct rscope_absences *absences, const struct pending *pending,
			uint64_t since_ns)
{
	struct rscope_key key = *rscope_hash_key(pending);
	uint32_t psn = key.scope;
	const struct answer *answer;

	if (pending->answer)
		return false;
	if (pending->tcp) {
		key.scope = ANSWER_ID;
		answer = rscope_hash_find(&absences->answers, &key);
		return answer && (int32_t)(answer->psn - psn) >= 0;
	}
	key.id = 0;
	for (uint32_t i = 0; i < BLOCKS_AHEAD; i++) {
		key.scope = ((psn + (i << BLOCK_BITS)) & PSN_MASK) >> BLOCK_BITS;
		answer = rscope_hash_find(&absences->answers, &key);
		if (answer && answer->ns >= since_ns && (i || answer->psn >= psn))
			return true;
	}
	return false;
}

static int note_answer(struct rscope_absences *absences, const struct rscope_packet *packet)
{
	struct rscope_key key = rscope_key_reversed(&packet->key, 0);
	struct answer *answer;
	uint32_t psn;

	if (rscope_is_tcp(packet)) {
		key = rscope_key_tcp_peer(&packet->key);
		key.scope = ANSWER_ID;
		psn = packet->tcp.ack - 1;
	} else {
		/* A sequence NAK names the first packet that is missing. */
		psn = (packet->roce.psn - (packet->roce.syndrome == RSCOPE_NAK_SEQUENCE)) &
		      PSN_MASK;
		key.scope = psn >> BLOCK_BITS;
	}
	answer = rscope_hash_find_or_add(&absences->answers, &key);
	if (!answer)
		return -ENOMEM;
	*answer = (struct answer){ packet->arrival.now,
				   rscope_is_tcp(packet) ? psn
							 : (uint32_t)rscope_max(psn, answer->psn) };
	if (absences->answers.count > MOST_PENDING)
		rscope_hash_remove(&absences->answers, rscope_hash_next(&absences->answers, NULL));
	return 0;
}

static void count_lost(struct rscope_absences *absences, const struct pending *pending,
		       const struct rscope_absence *absence)
{
	struct rscope_path_segment *segment = &absence->stretch->segment;
	const struct rscope_key *key = rscope_hash_key(pending);
	struct rscope_lost_packet *lost;

	segment->lost++;
	segment->lost_responses += pending->answer;
	segment->lost_read_responses += pending->read_response;
	segment->assumes_running |= absence->late;
	if (segment->losses.count == RSCOPE_LISTED_LOSSES || absences->listed == MOST_LISTED)
		return;
	lost = rscope_list_add(&segment->losses);
	if (lost)
		*lost = (struct rscope_lost_packet){ absence->ns, key->scope,
						     pending->tcp ? 0 : key->id & ~ANSWER_ID };
	absences->listed++;
}

static void count_missed(const struct rscope_absence *absence)
{
	absence->stretch->segment.arrived++;
	absence->stretch->segment.capture_missed++;
}

static void settle(struct rscope_absences *absences, struct pending *pending)
{
	bool answered = is_answered(absences, pending, pending->first_ns);
	bool hopeless = !answered && !pending->answer && pending->tries >= HOPELESS_TRIES;

	if (pending->latest.stretch && answered)
		count_missed(&pending->latest);
	else if (pending->latest.stretch && hopeless)
		count_lost(absences, pending, &pending->latest);
	else if (pending->latest.stretch)
		pending->latest.stretch->segment.undecided++;
	/* A capture also has no frames while nothing gets through to it. */
	for (struct rscope_absence *at = pending->outside;
	     at < pending->outside + pending->outside_count; at++) {
		if (answered && at->late)
			at->stretch->stopped_ns = at->ns;
		else if (hopeless && !at->stretch->stopped_ns)
			count_lost(absences, pending, at);
	}
	rscope_hash_remove(&absences->pending, pending);
}

void rscope_absences_settle(struct rscope_absences *absences, uint64_t ns)
{
	struct pending *pending;

	while ((pending = rscope_hash_next(&absences->pending, NULL)) &&
	       (pending->first_ns < ns || absences->pending.count > MOST_PENDING))
		settle(absences, pending);
}

static void see_again(struct rscope_absences *absences, struct pending *pending, bool only_qp)
{
	pending->tries += pending->tries < UINT8_MAX;
	if (!pending->latest.stretch)
		return;
	if ((only_qp || pending->tcp) && is_answered(absences, pending, pending->latest.ns))
		count_missed(&pending->latest);
	else
		count_lost(absences, pending, &pending->latest);
	pending->latest.stretch = NULL;
}

int rscope_absences_see(struct rscope_absences *absences, const struct rscope_packet *packet,
			uint32_t points, bool only_qp, const struct rscope_absence *absence)
{
	bool tcp = rscope_is_tcp(packet), answer = rscope_is_answer(packet);
	bool reliable = tcp ? !answer
			    : rscope_is_reliable(packet->transport) &&
					(answer || packet->kind == RSCOPE_ROCE_REQUEST);
	struct rscope_key key = packet->key;
	struct pending *pending;

	if ((tcp || answer) && absences->pending.count && note_answer(absences, packet))
		return -ENOMEM;
	if (!reliable) {
		if (absence && !absence->early && !absence->late)
			absence->stretch->segment.undecided++;
		return 0;
	}
	key.id |= answer ? ANSWER_ID : 0;
	key.scope = tcp ? packet->tcp.seq : packet->roce.psn;
	pending = rscope_hash_find(&absences->pending, &key);
	if (pending && (pending->points & points))
		see_again(absences, pending, only_qp);
	if (!absence)
		return 0;
	if (!pending) {
		pending = rscope_hash_find_or_add(&absences->pending, &key);
		if (!pending)
			return -ENOMEM;
		*pending = (struct pending){
			.first_ns = absence->ns, .tries = 1, .tcp = tcp, .answer = answer
		};
	}
	pending->points = points;
	pending->read_response = answer && packet->roce.operation == RSCOPE_OP_READ_RESPONSE;
	if (!absence->early && !absence->late)
		pending->latest = *absence;
	else if (pending->outside_count < TRIES)
		pending->outside[pending->outside_count++] = *absence;
	return 0;
}
