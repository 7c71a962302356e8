/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What is kept of multicast groups, pause frames and next hops. */
#pragma once

#include <linux/bpf.h>

#include "datapath/wire/packet.h"

/* The interface that stands for a whole group: each of its packets, once. */
#define RSCOPE_WHOLE_GROUP 0xffffffffU

/* A multicast group's frames on one interface, in one direction. */
struct rscope_group_link {
	struct bpf_spin_lock lock;
	__u64 packets;
	__u64 group_packets; /* the whole group's count at the latest of them */
	__u64 last_ns;
};

struct rscope_membership_state {
	struct bpf_spin_lock lock;
	__u32 interface;
	__u64 changed_ns;
	__u64 last_ns;
	__u64 group_packets; /* the whole group's count when the host joined */
	__u8 direction;
	bool joined;
};

/* Pause frames for one priority. A burst is a run of them that keeps traffic mostly stopped. */
struct rscope_pause_class {
	__u64 frames;
	__u64 stops;
	__u64 quanta;
	__u64 burst_ns;
	__u64 burst_stops;
	__u64 burst_paused_ns;
	__u64 stop_ns;
	__u64 resume_ns; /* when the latest stop ended, or runs out */
	__u64 storm_ns;	 /* the latest burst that was long enough to be a storm */
	__u64 storm_end_ns;
	__u64 storm_stops;
};

struct rscope_pauses {
	struct bpf_spin_lock lock;
	__u64 last_ns;
	struct rscope_pause_class classes[RSCOPE_PAUSE_CLASSES];
};

/* The MAC address that RoCEv1 for a host is sent to, or that ARP gave for it. */
struct rscope_next_hop {
	struct bpf_spin_lock lock;
	__u8 mac[RSCOPE_MAC_BYTES];
	__u64 packets;
	__u64 first_ns;
	__u64 last_ns;
};
