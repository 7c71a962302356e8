/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a member and a sender tell each other, and its form on the wire. */
#pragma once

#include <rdmascope.h>

#include "datapath/wire/net.h"

/* A QP, as its peer must know it. */
struct rscope_endpoint {
	struct rscope_addr address;
	__u32 qpn;
};

#define RSCOPE_MAX_SL 15

/* What puts a QP's packets in one of the fabric's priorities. */
struct rscope_priority {
	__u8 traffic_class;
	__u8 sl;
};

struct rscope_member {
	struct rscope_endpoint end;
	enum ibv_mtu mtu;
	__u32 psn;
	__u32 rkey;
	__u64 base;
	__u64 length;
};

struct rscope_admission {
	struct rscope_endpoint member;
	struct rscope_endpoint sender; /* with a virtual QP number, if the group is replicated */
	enum ibv_mtu mtu;
	__u32 psn; /* as the member described it */
	struct rscope_priority priority;
};

void rscope_encode_member(const struct rscope_member *member,
			  struct rscope_member_description *description);
void rscope_encode_admission(const struct rscope_admission *admission,
			     struct rscope_invitation *invitation);

/* These return 0, or a worded errno. */
int rscope_decode_member(const struct rscope_member_description *description,
			 struct rscope_member *member);
int rscope_decode_admission(const struct rscope_invitation *invitation,
			    struct rscope_admission *admission);

/* A description without its spare room, which is as much as a CM request can carry. */
struct rscope_application {
	__u8 head[52];
	__u8 sum[4];
};

struct rscope_application
rscope_application_of(const struct rscope_member_description *description);
struct rscope_member_description
rscope_description_of(const struct rscope_application *application);

static inline bool rscope_same_endpoint(const struct rscope_endpoint *a,
					const struct rscope_endpoint *b)
{
	return a->qpn == b->qpn && rscope_addr_equal(&a->address, &b->address);
}
