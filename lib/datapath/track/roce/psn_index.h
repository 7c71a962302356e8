/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An index of unpaired QPs, by their hosts and the block of PSNs that they are in. It lets a
 * response find every QP that it might answer, in bounded time however many QPs there are.
 */
#pragma once

#include "datapath/track/seam.h"

#define RSCOPE_BLOCK_BITS 12
#define RSCOPE_TICK_BITS 30
#define RSCOPE_SEAT_TICKS 16
#define RSCOPE_SEAT_RENEWAL_NS (4 * RSCOPE_SECOND)

/* How long a vacated seat can still be seen, and a crowded room is distrusted. */
#define RSCOPE_LINGER_TICKS 2

/* In place of a UDP source port: the room that lists QPs on all of them. */
#define RSCOPE_ANY_PORT 0

RSCOPE_INLINE __u32 rscope_tick(__u64 now)
{
	/* Never 0, which is what an unused seat has. */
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

RSCOPE_INLINE __u32 rscope_seat_name(__u32 hosts, __u32 qpn)
{
	return (hosts & ~RSCOPE_24_BITS) | qpn;
}

RSCOPE_INLINE struct rscope_waiting_room *rscope_room_for(__u32 hosts, __u32 block, __u16 port)
{
	__u32 hash = rscope_mix(rscope_mix(hosts, block), port);

	return rscope_waiting_room(hash % rscope_config()->waiting_rooms);
}

/* Takes the first seat that lapsed by @tick. */
RSCOPE_INLINE bool rscope_take_seat(struct rscope_waiting_room *room, struct rscope_seat seat,
				    __u32 tick)
{
	for (__u32 i = 0; i < RSCOPE_WAITING_SEATS; i++) {
		if (room->seats[i].until <= tick) {
			room->seats[i] = seat;
			return true;
		}
	}
	return false;
}

RSCOPE_INLINE bool rscope_update_seat(struct rscope_waiting_room *room, struct rscope_seat seat)
{
	for (__u32 i = 0; i < RSCOPE_WAITING_SEATS; i++) {
		if (room->seats[i].who == seat.who) {
			room->seats[i].until = seat.until;
			return true;
		}
	}
	return false;
}

/* Gives the QP a seat until @until. One that is not in the future vacates the seat it has. */
RSCOPE_STAGE int rscope_set_seat(const struct rscope_key *key, __u32 block, __u16 port, __u32 tick,
				 __u32 until)
{
	struct rscope_waiting_room *room;
	struct rscope_seat seat;
	__u32 hosts;

	if (!key)
		return 0;
	hosts = rscope_hosts_hash(key);
	seat = (struct rscope_seat){ rscope_seat_name(hosts, key->id), until };
	room = rscope_room_for(hosts, block, port);
	if (!room)
		return 0;
	rscope_lock(&room->lock);
	if (!rscope_update_seat(room, seat) && until > tick &&
	    !rscope_take_seat(room, seat, tick - RSCOPE_LINGER_TICKS) &&
	    !rscope_take_seat(room, seat, tick))
		room->crowded_until = tick + RSCOPE_LINGER_TICKS;
	rscope_unlock(&room->lock);
	return 0;
}

/* Lists the QP in @block for @ticks, among all ports and under its own. 0 ticks takes it off. */
RSCOPE_INLINE void rscope_list(const struct rscope_key *key, __u32 block, __u16 port, __u64 now,
			       __u32 ticks)
{
	__u32 tick = rscope_tick(now);

	if (!block)
		return;
	rscope_set_seat(key, block, RSCOPE_ANY_PORT, tick, tick + ticks);
	if (port != RSCOPE_ANY_PORT)
		rscope_set_seat(key, block, port, tick, tick + ticks);
}

/* Blocks to list and unlist a QP in, worked out under its lock and applied after. 0 is none. */
struct rscope_relisting {
	__u32 enter;
	__u32 leave;
};

/* A QP stays listed in the block before its current one too, where responses may lag. */
RSCOPE_INLINE struct rscope_relisting rscope_follow(struct rscope_listing *listing, __u32 psn,
						    __u64 now)
{
	struct rscope_relisting change = { 0 };
	__u32 block = rscope_block(psn);

	if (block != listing->block && block != listing->previous_block) {
		change.leave = listing->previous_block;
		listing->previous_block = listing->block;
		listing->block = block;
	} else if (rscope_elapsed(listing->renewed_ns, now) < RSCOPE_SEAT_RENEWAL_NS) {
		return change;
	}
	change.enter = block;
	listing->renewed_ns = now;
	return change;
}
