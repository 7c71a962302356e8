/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What is kept of a connection that is being set up or taken down. */
#pragma once

#include "datapath/track/roce/state.h"

enum rscope_handshake_state {
	RSCOPE_REQUESTED,
	RSCOPE_REPLIED,
	RSCOPE_ESTABLISHED,
	RSCOPE_REJECTED,
	RSCOPE_WITHDRAWN, /* rejected by the side that asked */
	RSCOPE_HUNG_UP,	  /* the peer closed the TCP connection in place of a reply */
};

/* For the CM, this is its key's scope too. */
enum rscope_purpose {
	RSCOPE_CONNECTING,
	RSCOPE_DISCONNECTING,
	RSCOPE_RESOLVING, /* SIDR, which finds a datagram service's QP */
};

/* A CM or MPA exchange. */
struct rscope_handshake {
	struct bpf_spin_lock lock;
	__u32 qpn;
	__u32 peer_qpn;
	__u32 requests;
	__u32 replies;
	struct rscope_conn_params for_peer;
	__u16 port;
	__u16 reason;
	__u8 state;
	__u8 protocol;
	__u8 purpose;
	__u64 first_ns;
	__u64 last_ns;
	__u64 patient_until_ns; /* as an MRA asked; 0 if there was none */
};
