/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The sender's end of a group, and what each method does with it. */
#pragma once

#include "proto/group.h"
#include "verbs/multicast/connect.h"

/* How many requests a method is given at a time. */
#define RSCOPE_GROUP_BATCH 16

struct rscope_multicast_group {
	const struct rscope_group_ops *ops;
	void *state;	   /* the method's */
	struct ibv_qp *qp; /* if there is only one */
	__u32 rkey;	   /* of that one's WRITEs */
	struct rscope_port port;
	struct rscope_group_plan plan;
	bool started;
	__u32 invited; /* members that have been invited again, and not yet readmitted */
};

/* Those that return a number return 0, or a worded errno. */
struct rscope_group_ops {
	enum rscope_multicast_method method;
	size_t state_size;

	/* Gives the QP number that each member is to connect to. close() follows a failure too. */
	int (*open)(struct rscope_multicast_group *group, const struct rscope_group_attr *attr,
		    __u32 *peer_qpns);
	void (*close)(struct rscope_multicast_group *group);

	/* @batch is a checked list, which it may change. It says how many of them it has @taken. */
	int (*post)(struct rscope_multicast_group *group, struct ibv_send_wr *batch, __u32 count,
		    __u32 *taken);
	int (*query)(struct rscope_multicast_group *group, __u32 index,
		     struct rscope_member_status *status);

	/* For an evicted member, whose place in the plan has the new QP. */
	int (*invite_again)(struct rscope_multicast_group *group, __u32 index, __u32 *peer_qpn);
	int (*readmit)(struct rscope_multicast_group *group, __u32 index, uint64_t *first_message);

	/* These may be NULL. */
	int (*start)(struct rscope_multicast_group *group, int timeout_ms);
	bool (*takes)(struct rscope_multicast_group *group, struct ibv_wc *wc);
};

extern const struct rscope_group_ops rscope_replicated_ops, rscope_unicast_ops;

/* Makes a QP in INIT that only sends, with @spare more requests than were asked for. */
int rscope_make_sender(const struct rscope_multicast_group *group,
		       const struct rscope_group_attr *attr, __u32 spare, struct ibv_qp **qp);
int rscope_connect_sender(const struct rscope_multicast_group *group, struct ibv_qp *qp,
			  const struct rscope_endpoint *peer, __u32 first_psn);

/* Posts a list that lies in an array, and lowers *@count to how many the QP took. */
int rscope_post_batch(struct ibv_qp *qp, struct ibv_send_wr *batch, __u32 *count);

static inline bool rscope_wr_is_write(const struct ibv_send_wr *wr)
{
	return wr->opcode == IBV_WR_RDMA_WRITE || wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}
