/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the agent tells the tc programs of the groups that they replicate. */
#pragma once

#include "datapath/multicast/merge.h"

/* How a frame leaves. */
struct rscope_hop {
	__u32 ifindex; /* 0 if it is for this host */
	__u8 macs[12]; /* destination, then source */
};

/* A member, or another replicator. */
struct rscope_branch {
	struct rscope_addr address;
	struct rscope_hop hop;
	__u32 port; /* the interface that XDP would send it from, under any bridge */
	__u32 qpn;
	__u32 psn_offset; /* from the sender's to its own */
	__u32 rkey;
	__u64 base;
};

/* Only its live branches change, once its keys are in the maps. */
struct rscope_route_entry {
	struct rscope_addr address;
	struct rscope_hop upstream;
	__u32 upstream_qpn;
	__u32 rkey; /* that a WRITE must have */
	__u32 live; /* a bit for each branch; none until the group is open */
	bool evicts;
	bool at_xdp; /* each branch has a port of its own, which takes frames from XDP */
	__u64 length;
	struct rscope_branch branches[RSCOPE_MAX_MEMBERS];
};

#define RSCOPE_MAX_FAN_PORTS 64

/* The value under the key of a group's requests, and of each branch's responses. */
struct rscope_group_place {
	__u32 group;
	__u32 branch;
};
