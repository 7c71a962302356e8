/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who has joined a group, and where its packets come in and go out. */
#pragma once

#include "datapath/track/loose.h"

/* A report fills at most one frame; this many IGMPv3 records fit in a jumbo one. */
#define RSCOPE_MAX_GROUP_RECORDS 1152

/* Returns the link's count. @group_packets is the whole group's, or 0 for that link itself. */
RSCOPE_INLINE __u64 rscope_count_on_link(const struct rscope_key *key, __u64 packets,
					 __u64 group_packets, __u64 now)
{
	struct rscope_group_link *link = rscope_find_or_add(RSCOPE_TABLE_GROUP_LINKS, key);

	if (!link)
		return rscope_count_unrecorded();
	rscope_lock(&link->lock);
	link->packets += packets;
	link->group_packets = group_packets;
	link->last_ns = rscope_max(link->last_ns, now);
	packets = link->packets;
	rscope_unlock(&link->lock);
	return packets;
}

RSCOPE_STAGE int rscope_track_group_packet(const struct rscope_packet *packet, int copy)
{
	struct rscope_key key = { .id = RSCOPE_WHOLE_GROUP };
	__u64 group_packets;

	if (!packet)
		return 0;
	key.dst = packet->key.dst;
	group_packets = rscope_count_on_link(&key, !copy, 0, packet->arrival.now);
	key.id = packet->arrival.interface;
	key.scope = packet->arrival.direction;
	/*
	 * Where the capture does not say which way frames go, a second sighting is on the way out.
	 */
	if (key.scope == RSCOPE_DIRECTION_UNKNOWN && copy)
		key.scope = RSCOPE_EGRESS;
	rscope_count_on_link(&key, 1, group_packets, packet->arrival.now);
	return 0;
}

/* Groups that every host joins for the network's own upkeep would only crowd the table. */
RSCOPE_INLINE bool rscope_is_upkeep_group(const struct rscope_addr *group)
{
	if (rscope_addr_is_ipv4(group))
		return rscope_be32(group->words[3]) >> 8 == 0xe00000;
	return group->words[0] == rscope_be32(0xff020000) && group->words[2] == rscope_be32(1) &&
	       rscope_be32(group->words[3]) >> 24 == 0xff;
}

RSCOPE_STAGE int rscope_note_membership(const struct rscope_packet *packet,
					const struct rscope_addr *group, int joined)
{
	struct rscope_key key = { .id = RSCOPE_WHOLE_GROUP };
	struct rscope_membership_state *membership;
	const struct rscope_group_link *whole;
	__u64 group_packets;

	if (!packet || !group || !rscope_addr_is_multicast(group) || rscope_is_upkeep_group(group))
		return 0;
	key.dst = *group;
	whole = rscope_find(RSCOPE_TABLE_GROUP_LINKS, &key);
	group_packets = whole ? whole->packets : 0;
	key.src = packet->key.src;
	key.id = 0;
	membership = rscope_find_or_add(RSCOPE_TABLE_MEMBERSHIPS, &key);
	if (!membership)
		return rscope_count_unrecorded();
	rscope_lock(&membership->lock);
	/* A switch floods reports. The member is where they come in, not where they go out. */
	if (!membership->last_ns || packet->arrival.direction == RSCOPE_INGRESS) {
		membership->interface = packet->arrival.interface;
		membership->direction = packet->arrival.direction;
	}
	if (!membership->last_ns || membership->joined != !!joined) {
		membership->changed_ns = packet->arrival.now;
		membership->group_packets = group_packets;
	}
	membership->joined = joined;
	membership->last_ns = packet->arrival.now;
	rscope_unlock(&membership->lock);
	return 0;
}

/* How far through a report's records the reading has come. */
struct rscope_report_place {
	struct rscope_addr group;
	__u32 offset;
};

struct rscope_report_reader {
	const struct rscope_frame *frame;
	const struct rscope_packet *packet;
	struct rscope_report_place *place;
};

/* Reads the group at the place, and steps over it. Returns its size, or 0 if it is not there. */
RSCOPE_INLINE __u32 rscope_read_group(const struct rscope_report_reader *reader)
{
	const struct rscope_packet *packet = reader->packet;
	struct rscope_report_place *place = reader->place;
	__u32 offset = place->offset, bytes = sizeof(place->group);
	bool read;

	if (rscope_addr_is_ipv4(&packet->key.src)) {
		rscope_addr_set_ipv4(&place->group, 0);
		bytes = sizeof(__be32);
		read = rscope_frame_read(reader->frame, offset, &place->group.words[3], bytes);
	} else {
		read = rscope_frame_read(reader->frame, offset, &place->group, bytes);
	}
	place->offset += bytes;
	return read && place->offset <= packet->payload_offset + packet->payload_bytes ? bytes : 0;
}

static long rscope_read_group_record(__u32 index, void *context)
{
	const struct rscope_report_reader *reader = context;
	struct rscope_report_place *place = reader->place;
	struct rscope_group_record record;
	__u32 address_bytes;
	bool includes_only;

	if (!rscope_frame_read(reader->frame, place->offset, &record, sizeof(record)))
		return true;
	place->offset += sizeof(record);
	address_bytes = rscope_read_group(reader);
	if (!address_bytes)
		return true;
	place->offset += rscope_be16(record.sources) * address_bytes + record.auxiliary_words * 4;
	includes_only =
		record.type == RSCOPE_RECORD_IS_INCLUDE || record.type == RSCOPE_RECORD_TO_INCLUDE;
	/* Wanting no sources is how a host leaves. Blocking some says nothing of the rest. */
	if (record.type != RSCOPE_RECORD_BLOCK)
		rscope_note_membership(reader->packet, &place->group,
				       !includes_only || record.sources);
	return false;
}

RSCOPE_INLINE void rscope_track_report(const struct rscope_frame *frame,
				       const struct rscope_packet *packet,
				       struct rscope_report_place *place)
{
	struct rscope_report_reader reader = { frame, packet, place };

	place->offset = packet->payload_offset;
	if (packet->report.records)
		rscope_repeat(rscope_min(packet->report.records, RSCOPE_MAX_GROUP_RECORDS),
			      rscope_read_group_record, &reader);
	else if (rscope_read_group(&reader))
		rscope_note_membership(packet, &place->group, !packet->report.leaving);
}
