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
	__u64 first_fpdu; /* the framer's offset plus one, if it had a whole header to come; else 0
			   */
	__u16 ip_id;	  /* of the segment that revealed it */
	bool blamed;
};

/* One direction of an iWARP connection. Positions are TCP sequence numbers, widened. */
struct rscope_stream {
	struct bpf_spin_lock lock;
	struct rscope_origin origin;
	__u64 start; /* past the MPA frame */
	__u64 next;  /* 0 until the stream is open */
	__u64 acked;
	__u64 previous_segment;
	__u64 recovering_until;
	__u64 first_large_end; /* RSCOPE_LARGE_BYTES into the first segment that has as many */
	__u64 segment_ns;
	__u64 heard_ns; /* from the other direction */
	__u32 ack_capture_point;
	__u32 reads_unanswered;
	__u32 msns[RSCOPE_QUEUES]; /* the latest on each queue, or 0 */
	__u16 ack_id;
	__u16 terminate_cause;
	__u8 mpa_role;
	__u8 mpa_flags;
	__u8 mpa_revision;
	__u8 peer_mpa_flags;
	bool ended;
	bool loss_signalled;
	bool reads_out_of_sync; /* the timers no longer line up with the Read Requests outstanding
				 */
	bool in_read_response;
	struct rscope_stall stall;
	struct rscope_tcp_hole holes[RSCOPE_TCP_HOLES];
	struct rscope_framer framer;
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
	__u32 next_msn;
	__u32 next_offset;
	bool blind; /* datagrams have passed unread since those were set */
	struct rscope_msn_window window;
	struct rscope_tally tally;
	struct rscope_copies copies;
};
