/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What is kept of an iWARP stream, and of datagram-iWARP, between packets. */
#pragma once

#include <linux/bpf.h>

#include "datapath/track/copies.h"
#include "datapath/track/origin.h"
#include "datapath/track/rtt.h"
#include "datapath/track/stall.h"
#include "datapath/wire/dgram.h"
#include "datapath/wire/msn_window.h"

enum rscope_framing {
	RSCOPE_FRAMING_SEEKING,
	RSCOPE_FRAMING_KNOWN,
};

/* What looked like a header during a scan. It was one if another is found where it ends. */
struct rscope_guess {
	__u64 end; /* 0 if unused */
	__u32 payload_bytes;
	__u8 operation;
};

/* The place of the next FPDU in a stream. */
struct rscope_framer {
	__u64 offset; /* from the end of the MPA frame, not counting markers */
	__u32 gathered;
	__u32 scans; /* places tried since the framing was last known */
	struct rscope_guess guesses[2];
	__u8 framing;
	union {
		struct rscope_fpdu header;
		__u8 bytes[2 * sizeof(struct rscope_fpdu)]; /* twice, for the verifier's bounds */
	};
};

#define RSCOPE_TCP_HOLES 8

struct rscope_tcp_hole {
	__u64 start;
	__u64 end;
	__u64 first_fpdu; /* the framer's offset plus one; 0 unless a whole header was to come */
	__u16 ip_id;	  /* of the segment that revealed it */
	bool blamed;
};

/* One direction of an iWARP connection. Positions are TCP sequence numbers, widened. */
struct rscope_stream {
	struct bpf_spin_lock lock;
	struct rscope_origin origin;

	/* Which bytes are outstanding? Those from @acked up to @next. */
	__u64 start; /* past the MPA frame */
	__u64 acked; /* TCP's SND.UNA */
	__u64 next;  /* TCP's SND.NXT; 0 until the stream is open */

	/* What came last, each way? */
	__u64 previous_segment;
	__u64 segment_ns;
	__u64 heard_ns; /* from the other direction */
	__u32 ack_capture_point;
	__u16 ack_id;
	bool ended;

	/* What was lost, and does resending get anywhere? */
	bool loss_signalled;   /* by a duplicate ACK or a SACK */
	__u64 recovery_end;    /* that holds until this is acknowledged */
	__u64 first_large_end; /* RSCOPE_LARGE_BYTES into the first segment that has as many */
	struct rscope_stall stall;
	struct rscope_tcp_hole holes[RSCOPE_TCP_HOLES];

	/* Where is the next FPDU, and what did the MPA frames agree? */
	struct rscope_framer framer;
	struct {
		__u8 role;
		__u8 revision;
		__u8 flags;
		__u8 peer_flags;
	} mpa;

	/* What have its messages said? */
	struct {
		__u32 msns[RSCOPE_QUEUES]; /* the latest on each queue, or 0 */
		__u32 reads_outstanding;
		bool reads_out_of_sync; /* @read_timers no longer line up with those */
		bool in_read_response;
		__u16 terminate_cause;
	} rdmap;

	/* What has been counted and timed? */
	struct rscope_tally tally;
	struct rscope_copies copies;
	struct rscope_timers timers;
	struct rscope_timers read_timers;
	struct rscope_rtts rtts;
	struct rscope_rtts read_rtts;
};

/* Datagram-iWARP from one QP to another. */
struct rscope_datagrams {
	struct bpf_spin_lock lock;
	struct rscope_origin origin;
	__u32 next_msn; /* or the next DSN, if it is reliable */
	__u32 next_offset;
	bool blind; /* datagrams have passed unread since those were set */
	struct rscope_msn_window window;
	struct rscope_tally tally;
	struct rscope_copies copies;
	/* Only the reliable service has the rest. */
	__u32 stamp; /* the latest */
	struct rscope_stall stall;
	struct rscope_timers timers;
	struct rscope_rtts rtts;
};
