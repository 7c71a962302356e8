// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/excerpts/ring.h"

#include <pcap/dlt.h>
#include <pthread.h>
#include <string.h>

#include "source/excerpts/frames.h"

struct rscope_ring {
	size_t room;
	bool whole;
	pthread_mutex_t lock; /* guards the rest */
	struct rscope_frames frames;
	bool dropped;
};

struct rscope_ring *rscope_ring_new(size_t bytes, bool whole)
{
	struct rscope_ring *ring = malloc(sizeof(*ring));

	if (ring)
		*ring = (struct rscope_ring){ .room = bytes,
					      .whole = whole,
					      .lock = PTHREAD_MUTEX_INITIALIZER };
	return ring;
}

void rscope_ring_free(struct rscope_ring *ring)
{
	if (ring)
		rscope_frames_trim(&ring->frames, 0, 0);
	free(ring);
}

static void keep(void *context, const struct rscope_record *record)
{
	struct rscope_record kept = *record;
	struct rscope_ring *ring = context;
	struct rscope_packet packet;
	uint32_t header_bytes = rscope_parse_record(record, &packet);

	if (!header_bytes)
		return;
	if (!ring->whole)
		kept.captured = header_bytes;
	pthread_mutex_lock(&ring->lock);
	ring->dropped |= !rscope_frames_add(&ring->frames, &kept, 0);
	ring->dropped |= rscope_frames_trim(&ring->frames, SIZE_MAX, ring->room);
	pthread_mutex_unlock(&ring->lock);
}

struct rscope_tap rscope_ring_tap(struct rscope_ring *ring)
{
	return (struct rscope_tap){ keep, ring };
}

bool rscope_ring_replay(struct rscope_ring *ring, struct rscope_tap to)
{
	bool dropped;

	pthread_mutex_lock(&ring->lock);
	rscope_frames_for_each(frame, &ring->frames) to.see(to.context, &frame->record);
	dropped = ring->dropped;
	pthread_mutex_unlock(&ring->lock);
	return dropped;
}

/* Puts back a VLAN tag that the NIC or the kernel took off, as libpcap does. */
static void see_slot(void *context, struct rscope_ring_slot *slot)
{
	const __be16 tag[] = { rscope_be16(RSCOPE_ETH_VLAN), rscope_be16(slot->arrival.vlan) };
	const size_t addresses = offsetof(struct rscope_ethernet, type);
	struct rscope_record record = { .arrival = slot->arrival,
					.bytes = slot->bytes,
					.captured = rscope_min(slot->captured, sizeof(slot->bytes)),
					.link_type = DLT_EN10MB };
	uint8_t tagged[sizeof(slot->bytes) + sizeof(tag)];
	const struct rscope_tap *to = context;

	if (slot->arrival.vlan && record.captured > addresses) {
		memcpy(tagged, slot->bytes, addresses);
		memcpy(tagged + addresses, tag, sizeof(tag));
		memcpy(tagged + addresses + sizeof(tag), slot->bytes + addresses,
		       record.captured - addresses);
		record.bytes = tagged;
		record.captured += sizeof(tag);
		record.arrival.wire_bytes += sizeof(tag);
	}
	to->see(to->context, &record);
}

bool rscope_ring_replay_hooks(const struct rscope_kernel *kernel, struct rscope_tap to)
{
	return rscope_kernel_visit_ring(kernel, see_slot, &to);
}
