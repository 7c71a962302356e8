/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Taking a sender's or a member's QP through its states. Calls return 0, or a worded errno. */
#pragma once

#include "verbs/multicast/blobs.h"

/* This host's end of a path. */
struct rscope_port {
	__u8 number;
	__u8 gid_index;
	enum ibv_mtu mtu;
	struct rscope_addr address;
	struct rscope_priority priority;
};

/* The caller fills in the first three. The MTU comes down to the port's, which 0 stands for. */
int rscope_survey_port(struct ibv_context *context, struct rscope_port *port);

int rscope_qp_to_init(struct ibv_qp *qp, const struct rscope_port *port, unsigned int access);
int rscope_qp_to_rtr(struct ibv_qp *qp, const struct rscope_port *port,
		     const struct rscope_endpoint *peer, __u32 expected_psn);
int rscope_qp_to_rts(struct ibv_qp *qp, __u32 first_psn, __u8 ack_timeout);
