/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the hooks on the kernel's verbs layer tell user space. They copy, and it judges. */
#pragma once

#include "datapath/wire/net.h"

#define RSCOPE_MAX_TRACED_QPS 65536
#define RSCOPE_CGROUP_LEVELS 10

enum rscope_record_kind {
	RSCOPE_QP_CREATED,
	RSCOPE_QP_MODIFIED,
	RSCOPE_QP_QUERIED, /* by a netlink dump, which is how an older QP becomes known */
	RSCOPE_QP_DESTROYED,
	RSCOPE_QP_EVENT,
	RSCOPE_CQ_EVENT,
	RSCOPE_DEVICE_EVENT,
	RSCOPE_CM_EVENT,
	RSCOPE_VERB_FAILED,
};

/* The verbs whose failure stops a job. Queries fail in every healthy start. */
enum rscope_traced_verb {
	RSCOPE_OTHER_VERB,
	RSCOPE_OPEN_DEVICE,
	RSCOPE_ALLOC_PD,
	RSCOPE_REG_MR,
	RSCOPE_REREG_MR,
	RSCOPE_REG_DMABUF_MR,
	RSCOPE_ALLOC_MW,
	RSCOPE_CREATE_CQ,
	RSCOPE_CREATE_SRQ,
	RSCOPE_CREATE_QP,
	RSCOPE_MODIFY_QP,
	RSCOPE_CREATE_AH,
	RSCOPE_ATTACH_MCAST,
	RSCOPE_TRACED_VERBS,
};

/* The step inside a verb that failed. */
enum rscope_verb_step {
	RSCOPE_NO_STEP,
	RSCOPE_FINDING_GID,
	RSCOPE_FINDING_NEIGHBOUR,
	RSCOPE_CHECKING_MASK,
	RSCOPE_PINNING,
};

struct rscope_failed_step {
	__u32 step;
	__u32 error;
	__u64 address;
	__u64 asked_bytes;
	__u64 pinned_pages;
	__u64 limit_bytes; /* all ones if none applies */
	struct rscope_addr source;
	struct rscope_addr destination;
	__u16 gid_index;
	bool has_gid_index;
	bool is_told; /* by a hook inside the one that is to read it */
};

/* As in struct ib_qp_attr. A query has no mask, and its driver decides what is filled in. */
struct rscope_traced_attributes {
	__u32 mask;
	__u32 state;
	__u32 remote_qpn;
	__u32 mtu;
	__u32 address_type;
	__u32 flow_label;
	struct rscope_addr dgid;
	struct rscope_addr sgid;
	__u32 gid_type;
	__u16 sgid_index; /* as the core has it; a driver may give its own in gid_index */
	__u16 dlid;
	__u8 address_flags;
	__u8 gid_index;
	__u8 traffic_class;
	__u8 service_level;
	__u8 timeout;
	__u8 retry_count;
	__u8 rnr_retry;
};

enum rscope_cm_role {
	RSCOPE_UNKNOWN_ROLE,
	RSCOPE_CM_ACTIVE,
	RSCOPE_CM_PASSIVE,
};

/* A struct sockaddr_in or sockaddr_in6. */
struct rscope_traced_end {
	__u32 words[7];
};

struct rscope_record {
	__u64 ns;
	__u32 kind;
	__u32 code;   /* the event, or the verb */
	__s32 status; /* the CM's, or a failed verb's errno */
	char device[64];
	__u32 driver;
	__u32 port;
	__u32 qpn;
	__u32 qp_type;
	bool is_iwarp;
	__u8 role;
	__u64 qp; /* kernel addresses, which only tell one object from another */
	__u64 send_cq;
	__u64 recv_cq;
	struct rscope_traced_attributes attributes;
	union {
		struct rscope_failed_step failure;
		struct {
			struct rscope_traced_end local;
			struct rscope_traced_end remote;
		};
		char work[64]; /* the function of the work item that moved a kernel QP to ERR */
	};
};

/* Taken at once, since the process may be gone by the time that it is read. */
struct rscope_traced_owner {
	__u32 pid; /* in the reader's PID namespace; 0 for a process outside it */
	bool is_module;
	char name[32];
	__u32 levels;
	char cgroup[RSCOPE_CGROUP_LEVELS][96]; /* from the leaf up */
};

struct rscope_owned_record {
	struct rscope_record record;
	struct rscope_traced_owner owner;
};

/* The places of an array that both sides use. */
enum rscope_trace_count {
	RSCOPE_LOST_RECORDS,
	RSCOPE_TRACE_ROUND, /* when user space raises it, every QP is told of again */
	RSCOPE_TRACE_COUNTS,
};

/* The kernel's own numbers, which its exported headers leave out. */
enum {
	RSCOPE_QPS_RESET,
	RSCOPE_QPS_INIT,
	RSCOPE_QPS_RTR,
	RSCOPE_QPS_RTS,
	RSCOPE_QPS_SQD,
	RSCOPE_QPS_SQE,
	RSCOPE_QPS_ERR,
};

enum {
	RSCOPE_ATTR_STATE = 1 << 0,
	RSCOPE_ATTR_AV = 1 << 7,
	RSCOPE_ATTR_PATH_MTU = 1 << 8,
	RSCOPE_ATTR_TIMEOUT = 1 << 9,
	RSCOPE_ATTR_RETRY_CNT = 1 << 10,
	RSCOPE_ATTR_RNR_RETRY = 1 << 11,
	RSCOPE_ATTR_DEST_QPN = 1 << 20,
};

enum {
	RSCOPE_CM_ADDR_RESOLVED,
	RSCOPE_CM_ADDR_ERROR,
	RSCOPE_CM_ROUTE_RESOLVED,
	RSCOPE_CM_ROUTE_ERROR,
	RSCOPE_CM_CONNECT_REQUEST,
	RSCOPE_CM_CONNECT_RESPONSE,
	RSCOPE_CM_CONNECT_ERROR,
	RSCOPE_CM_UNREACHABLE,
	RSCOPE_CM_REJECTED,
	RSCOPE_CM_ESTABLISHED,
	RSCOPE_CM_DISCONNECTED,
};

#define RSCOPE_AH_ROCE 2
#define RSCOPE_AH_GRH 1
#define RSCOPE_GID_ROCE_V2 2
