/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The control socket of 'agent --control', of type SOCK_SEQPACKET. Each request gets one reply.
 * A request carries one descriptor at most, or its connection ends.
 * What a process has enrolled goes when its connection does. These layouts are a promise to
 * programs that were linked with an earlier library: add kinds, and change none.
 */
#pragma once

#include "proto/agent.h"
#include "proto/group.h"
#include "proto/limit.h"

#define RSCOPE_CONTROL_SOCKET RSCOPE_AGENT_FOLDER "/control.sock"
#define RSCOPE_CONTROL_SOCKET_VARIABLE "RDMASCOPE_CONTROL_SOCKET"
#define RSCOPE_CONTROL_VERSION 1

enum rscope_request_kind {
	/* Carries a memfd that holds a struct rscope_accounts, sealed at that size. */
	RSCOPE_SHARE_ACCOUNTS = 1,
	/* A later enrolment of the same QP in the same role replaces the earlier. */
	RSCOPE_ENROL,
	RSCOPE_WITHDRAW,
	RSCOPE_SET_LIMIT,
	/* An address of zeroes means all limits, and a QP of 0 all that have the address. */
	RSCOPE_CLEAR_LIMITS,
	/* The limit at @index, or ENOENT past the last. EACCES if the asker may not see them. */
	RSCOPE_GET_LIMIT,
	/* The reply carries a pointer table of zeroes with @slots and @ring, to be mapped. */
	RSCOPE_MAKE_TABLE,
	/* Carries such a table, of this agent's making or an earlier one's. A QP takes one. */
	RSCOPE_OFFER_TABLE,
	/* The offer of this connection that has @tag. */
	RSCOPE_REVOKE_OFFER,
	/*
	 * Carries a memfd that holds a struct rscope_group_page, sealed at that size. The
	 * enrolment names the sender's QP, in INIT. For a group that lasts it has only that QP's
	 * number, and in place of a peer the sender's address, or zeroes for the one that routing
	 * would choose. A page that has an id asks for the group that the last agent left.
	 */
	RSCOPE_CREATE_GROUP,
	/* The one whose id is @index, which must be this connection's unless an operator asks. */
	RSCOPE_DELETE_GROUP,
	/*
	 * Like RSCOPE_GET_LIMIT, but any user may see their own. Asking for the first group makes
	 * the list that both go through, and asking past the last member ends it.
	 */
	RSCOPE_GET_GROUP,
	RSCOPE_GET_MEMBER,
	/* For an evicted member of this connection's group. The page then has its new peer_qpn. */
	RSCOPE_INVITE_AGAIN,
	/* For such a member. The page tells how it ends. */
	RSCOPE_READMIT,
};

enum rscope_role {
	RSCOPE_RECEIVES = 1 << 0,	 /* and returns credits for what raises a completion */
	RSCOPE_RECEIVES_WRITES = 1 << 1, /* for plain WRITEs too */
	RSCOPE_HOLDS_POSTS = 1 << 2,
};

/* An RC QP that has reached RTR. The agent checks with the kernel that it is the asker's. */
struct rscope_enrolment {
	char device[64];
	__u32 port;
	__u32 gid_index;
	__u32 qpn;
	__u32 account; /* all that a withdrawal needs */
	__u32 roles;
	struct rscope_addr peer;
};

struct rscope_limit_request {
	struct rscope_addr dst;
	__u32 qpn;
	__u32 index;
	__u64 rate;
	__u64 duration_ns; /* 0 for no end */
};

struct rscope_offer_request {
	struct rscope_enrolment qp; /* with no account or roles */
	__u32 slots;
	__u32 place; /* among the table's offers */
	__u32 tag;   /* random, under RSCOPE_TAG_PREFIX */
	__u32 offset_bits;
	__u32 rkey; /* these two are the region's */
	__u64 base;
	__u32 ring; /* the records of landings that each of the table's offers has, or 0 */
};

struct rscope_member_request {
	__u32 group;
	__u32 index;
	struct rscope_member_plan plan; /* for an invitation; the member keeps its replicator */
};

struct rscope_request {
	__u32 version;
	__u32 kind;
	union {
		struct rscope_enrolment enrolment;
		struct rscope_limit_request limit;
		struct rscope_offer_request offer;
		struct rscope_member_request member;
		__u32 index;
		__u64 room[31];
	};
};

struct rscope_reply {
	__s32 error;	/* an errno, or 0 */
	__u32 count;	/* of the limits that were cleared */
	char text[512]; /* the cause and the remedy; without an error, a warning or nothing */
	union {
		struct rscope_limit limit;
		struct rscope_replicated group;
		struct rscope_replica member;
		__u64 room[63];
	};
};

_Static_assert(sizeof(struct rscope_request) == 256 && sizeof(struct rscope_reply) == 1024,
	       "the sizes are part of the protocol");

/* @path, or else the one in the environment, or else the default. */
const char *rscope_control_path(const char *path);

/* Returns a socket on which no call waits for over a few seconds, or a negative errno. */
int rscope_control_dial(const char *path);

/*
 * Sets the request's version, and sends it with the descriptor @passed, unless that is -1. Returns
 * 0, or the negative errno of the reply or of the socket, with reply->text worded in both cases.
 */
int rscope_control_ask(int fd, struct rscope_request *request, int passed,
		       struct rscope_reply *reply);

/* The same, for a reply that carries a descriptor. Without one, *@received is -1. */
int rscope_control_fetch(int fd, struct rscope_request *request, struct rscope_reply *reply,
			 int *received);

/* One packet, and the descriptor that goes with it or -1. They return as send() and recv() do. */
ssize_t rscope_send_with(int fd, const void *bytes, size_t size, int passed, int flags);
ssize_t rscope_receive_with(int fd, void *bytes, size_t size, int *passed, int flags);
