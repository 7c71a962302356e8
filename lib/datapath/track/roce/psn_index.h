/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An index of unpaired QPs, by their hosts and the block of PSNs that they are in. It lets a
 * response find every QP that it might answer, in bounded time however many QPs there are.
 */
#pragma once

#include "datapath/track/seam.h"

#define RSCOPE_BLOCK_BITS 12
#define RSCOPE_TICK_BITS 30
#define RSCOPE_SLOT_TICKS 16
#define RSCOPE_SLOT_RENEWAL_NS (4 * RSCOPE_SECOND)

/* How long a vacated slot can still be seen, and a bucket that overflowed is distrusted. */
#define RSCOPE_LINGER_TICKS 2

/* In place of a UDP source port: the bucket that lists QPs on all of them. */
#define RSCOPE_ANY_PORT 0

RSCOPE_INLINE __u32 rscope_tick(__u64 now)
{
	/* Never 0, which is what an unused slot has. */
	return (now >> RSCOPE_TICK_BITS) + RSCOPE_LINGER_TICKS + 1;
}

/* Never 0, which is what a QP that is not listed has. */
RSCOPE_INLINE __u32 rscope_block(__u32 psn)
{
	return ((psn & RSCOPE_24_BITS) >> RSCOPE_BLOCK_BITS) + 1;
}

RSCOPE_INLINE __u32 rscope_hosts_hash(const struct rscope_key *key)
{
	return rscope_addr_mix(rscope_addr_mix(0, &key->src), &key->dst);
}

RSCOPE_INLINE __u32 rscope_slot_tag(__u32 hosts, __u32 qpn)
{
	return (hosts & ~RSCOPE_24_BITS) | qpn;
}

RSCOPE_INLINE struct rscope_psn_bucket *rscope_psn_bucket_for(__u32 hosts, __u32 block, __u16 port)
{
	__u32 hash = rscope_mix(rscope_mix(hosts, block), port);

	return rscope_psn_bucket(hash % rscope_config()->psn_buckets);
}

/* Takes the first slot that lapsed by @tick. */
RSCOPE_INLINE bool rscope_take_slot(struct rscope_psn_bucket *bucket, struct rscope_psn_slot slot,
				    __u32 tick)
{
	for (__u32 i = 0; i < RSCOPE_BUCKET_SLOTS; i++) {
		if (bucket->slots[i].expires <= tick) {
			bucket->slots[i] = slot;
			return true;
		}
	}
	return false;
}

RSCOPE_INLINE bool rscope_update_slot(struct rscope_psn_bucket *bucket, struct rscope_psn_slot slot)
{
	for (__u32 i = 0; i < RSCOPE_BUCKET_SLOTS; i++) {
		if (bucket->slots[i].tag == slot.tag) {
			bucket->slots[i].expires = slot.expires;
			return true;
		}
	}
	return false;
}

/* Gives the QP a slot until @expires. One that is not in the future vacates the slot it has. */
RSCOPE_STAGE int rscope_set_slot(const struct rscope_key *key, __u32 block, __u16 port, __u32 tick,
				 __u32 expires)
{
	struct rscope_psn_bucket *bucket;
	struct rscope_psn_slot slot;
	__u32 hosts;

	if (!key)
		return 0;
	hosts = rscope_hosts_hash(key);
	slot = (struct rscope_psn_slot){ rscope_slot_tag(hosts, key->id), expires };
	bucket = rscope_psn_bucket_for(hosts, block, port);
	if (!bucket)
		return 0;
	rscope_lock(&bucket->lock);
	if (!rscope_update_slot(bucket, slot) && expires > tick &&
	    !rscope_take_slot(bucket, slot, tick - RSCOPE_LINGER_TICKS) &&
	    !rscope_take_slot(bucket, slot, tick))
		bucket->overflowed_until = tick + RSCOPE_LINGER_TICKS;
	rscope_unlock(&bucket->lock);
	return 0;
}

/* Lists the QP in @block for @ticks, among all ports and under its own. 0 ticks takes it off. */
RSCOPE_INLINE void rscope_list_qp(const struct rscope_key *key, __u32 block, __u16 port, __u64 now,
				  __u32 ticks)
{
	__u32 tick = rscope_tick(now);

	if (!block)
		return;
	rscope_set_slot(key, block, RSCOPE_ANY_PORT, tick, tick + ticks);
	if (port != RSCOPE_ANY_PORT)
		rscope_set_slot(key, block, port, tick, tick + ticks);
}

/* Blocks to list and unlist a QP in, worked out under its lock and applied after. 0 is none. */
struct rscope_relisting {
	__u32 enter;
	__u32 leave;
};

/* A QP stays listed in the block before its current one too, where responses may lag. */
RSCOPE_INLINE struct rscope_relisting rscope_relist(struct rscope_listing *listing, __u32 psn,
						    __u64 now)
{
	struct rscope_relisting change = { 0 };
	__u32 block = rscope_block(psn);

	if (block != listing->block && block != listing->previous_block) {
		change.leave = listing->previous_block;
		listing->previous_block = listing->block;
		listing->block = block;
	} else if (rscope_elapsed(listing->renewed_ns, now) < RSCOPE_SLOT_RENEWAL_NS) {
		return change;
	}
	change.enter = block;
	listing->renewed_ns = now;
	return change;
}
