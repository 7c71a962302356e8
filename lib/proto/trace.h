/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a traced process shares with its readers: 'rdmascope trace', the agent and top.
 *
 * It keeps one sheet, in a sealed memfd that only it can write to. It connects to each reader,
 * sends a hello with that descriptor, and keeps the connection for as long as it lives. Counts are
 * written as they happen, so a process that is killed leaves them exact. Times are CLOCK_MONOTONIC.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "datapath/wire/net.h"
#include "proto/agent.h"

#define RSCOPE_TRACE_FILE "librdmascope-trace.so"
/* For each 'rdmascope trace' above the process: its socket's number, ':', its cookie and ','. */
#define RSCOPE_TRACERS_VARIABLE "RDMASCOPE_TRACERS"
#define RSCOPE_TRACE_FOLDER_VARIABLE "RDMASCOPE_TRACE_FOLDER"

/* Sockets in that folder. The agent and each top take the first that is free. */
#define RSCOPE_TRACE_SOCKETS 4

/* It changes with any of the structs below. */
#define RSCOPE_TRACE_VERSION 1

#define RSCOPE_SHEET_QPS 32768
#define RSCOPE_SHEET_FAILURES 32

/* Of QPs that have gone, a sheet keeps this many that were troubled. */
#define RSCOPE_SHEET_TROUBLED_QPS 1024

struct rscope_trace_hello {
	__u64 version;
	__u64 cookie;
};

/* The model's kinds of work. */
enum rscope_traced_kind {
	RSCOPE_TRACED_UNKNOWN,
	RSCOPE_TRACED_SEND,
	RSCOPE_TRACED_WRITE,
	RSCOPE_TRACED_READ,
	RSCOPE_TRACED_ATOMIC,
	RSCOPE_TRACED_OTHER,
	RSCOPE_TRACED_RECEIVE,
};

/* Four to each doubling, from 256 ns to a minute. */
#define RSCOPE_LATENCY_BUCKETS 112
#define RSCOPE_LATENCY_SHIFT 6

static inline __u64 rscope_latency_bucket_start(unsigned int bucket)
{
	return (4ULL + bucket % 4) << (bucket / 4 + RSCOPE_LATENCY_SHIFT);
}

static inline unsigned int rscope_latency_bucket(__u64 ns)
{
	__u64 units = rscope_max(ns >> RSCOPE_LATENCY_SHIFT, 4);
	unsigned int doublings = 61 - __builtin_clzll(units);

	return rscope_min(4ULL * doublings + (units >> doublings) % 4, RSCOPE_LATENCY_BUCKETS - 1);
}

struct rscope_traced_place {
	char device[64];
	__u32 port;
	__u32 qpn;
	struct rscope_addr peer;
	__u32 service_port;
	__u32 gid_index;
};

struct rscope_traced_stall {
	__u64 since_ns;
	__u64 until_ns;
	__u64 requests;
	__u32 bytes;
	__u8 kind;
	__u8 polling;
	__u8 lasts;
};

/* What changes seldom. Its types, states, events and MTUs are coded as in verbs.h. */
struct rscope_traced_story {
	__u64 life; /* counts up from 1 in a process; a QP that is reset and reused has a new one */
	struct rscope_traced_place place;
	struct rscope_addr source;
	__u32 remote_qpn;
	__u32 flow_label;
	__u8 type, state, mtu;
	__u8 has_path, has_grh, is_rocev2, traffic_class, service_level;
	__u8 has_retries, timeout, retry_count, rnr_retry;
	__u8 fatal_event;
	__u8 is_blind; /* its send completions cannot be seen */
	__u64 created_ns, init_ns, rtr_ns, rts_ns, err_ns, fatal_event_ns, gone_ns;
	__u64 completed_ns, polled_ns;
	__u64 waiting_ns;  /* since when the request after ... */
	__u64 waiting_for; /* ... this many signalled ones has been outstanding */
	struct rscope_traced_stall stall;
};

struct rscope_traced_posts {
	__u64 requests[RSCOPE_TRACED_RECEIVE]; /* by kind */
	__u64 bytes[RSCOPE_TRACED_RECEIVE];
};

struct rscope_traced_error {
	__u64 ns; /* written last */
	__u32 status;
	__u32 vendor_error;
	__u32 bytes;
	__u32 kind;
};

/* Posters and pollers write to different cache lines. */
struct rscope_traced_qp { /* NOLINT(clang-analyzer-optin.performance.Padding) */
	__u64 edits;	  /* of the story; odd during one */
	struct rscope_traced_story story;
	struct rscope_traced_error error;

	_Alignas(64) __u64 signalled;
	struct rscope_traced_posts posts;

	_Alignas(64) __u64 reaped; /* of those signalled */
	__u64 completions;
	__u64 receives;
	__u64 received_bytes;
	__u64 largest_completed;
	__u64 broken_ns; /* when a completion showed it to be in error, until it is mended */
	__u64 errors;
	__u64 flushes;
	__u64 latency_sum_ns;
	__u64 latency_max_ns;
	__u64 latencies[RSCOPE_LATENCY_BUCKETS];
};

enum rscope_traced_call {
	RSCOPE_CALL_REG_MR,
	RSCOPE_CALL_REG_DMABUF_MR,
	RSCOPE_CALL_CREATE_CQ,
	RSCOPE_CALL_CREATE_QP,
	RSCOPE_CALL_MODIFY_QP,
	RSCOPE_CALL_CONNECT,
};

/* What the process could tell, just after the call. */
enum rscope_traced_clue {
	RSCOPE_CLUE_NONE,
	RSCOPE_CLUE_OVER_MEMLOCK,
	RSCOPE_CLUE_EMPTY_GID,
	RSCOPE_CLUE_GID_MISMATCH,
	RSCOPE_CLUE_BAD_MASK,
	RSCOPE_CLUE_REJECTED,
	RSCOPE_CLUE_UNANSWERED,
	RSCOPE_CLUE_UNRESOLVED,
};

struct rscope_traced_failure {
	struct rscope_traced_place place;
	__u8 call, clue, has_gid_index;
	__u16 reject_reason;
	__u32 error;
	__u64 count; /* 0 if the entry is unused */
	__u64 first_ns, last_ns, connected_ns;
	__u64 asked_bytes, pinned_bytes, limit_bytes;
};

/* What the sheet cannot tell. */
enum rscope_trace_gap {
	RSCOPE_GAP_DEVX,
	RSCOPE_GAP_DIRECT,
	RSCOPE_GAP_BLIND_CQ,
	RSCOPE_GAP_NO_ROOM,
	RSCOPE_GAP_UNATTENDED, /* the thread that looks for stalls has ended, and its connections */
	RSCOPE_TRACE_GAPS,
};

struct rscope_sheet_head {
	__u64 edits; /* of the failures; odd during one */
	struct rscope_traced_failure failures[RSCOPE_SHEET_FAILURES];
	__u64 lives;
	__u32 used; /* of the QPs' slots */
	__u32 gaps; /* a bit for each */
	char command[16];
};

struct rscope_sheet {
	struct rscope_sheet_head head;
	struct rscope_traced_qp qps[RSCOPE_SHEET_QPS];
};

static inline const char *rscope_trace_folder(void)
{
	const char *folder = secure_getenv(RSCOPE_TRACE_FOLDER_VARIABLE);

	return folder && *folder ? folder : RSCOPE_AGENT_FOLDER;
}

/* Returns 0 or -ENAMETOOLONG. */
static inline int rscope_trace_address(const char *folder, int nth, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return snprintf(address->sun_path, sizeof(address->sun_path), "%s/trace-%d.sock", folder,
			nth) < (int)sizeof(address->sun_path)
		       ? 0
		       : -ENAMETOOLONG;
}

/* An abstract address, which leaves nothing behind. */
static inline struct sockaddr_un rscope_tracer_address(__u64 number)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "rdmascope-trace-%llx",
		 number);
	return address;
}
