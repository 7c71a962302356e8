/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What is kept of a QP between its packets. */
#pragma once

#include <linux/bpf.h>

#include "datapath/track/copies.h"
#include "datapath/track/origin.h"
#include "datapath/track/roce/paged_rtts.h"
#include "datapath/track/stall.h"

/* How a flow's two directions were matched. */
enum rscope_pairing {
	RSCOPE_UNPAIRED,
	RSCOPE_PAIRED_BY_CM,
	RSCOPE_PAIRED_BY_PORT,
	RSCOPE_PAIRED_BY_PSN,
	RSCOPE_PAIRED_AMONG_RIVALS, /* by PSN, with other QPs at about the same one */
	RSCOPE_PAIRED_BY_REVERSE,   /* the same two QPs are paired for requests the other way */
	RSCOPE_PAIRED_BY_LABEL,	    /* no other QP has the source port that both directions use */
	RSCOPE_PAIRINGS,
};

/*
 * PSNs that were skipped, and that nothing has accounted for yet. Sprayed packets open holes
 * without end, so the older part is closed to new ones, and is settled on its own.
 */
struct rscope_psn_holes {
	__u64 count;
	__u64 start;
	__u64 end;
	__u64 older_count;
	__u64 older_end;
	__u64 opened_ns; /* of the older part */
};

/* The counters that a request out of sequence can raise. */
#define RSCOPE_JUMP_COUNTERS 7

/* A leap in the PSNs that may be a new connection, until a response's MSN tells. */
struct rscope_jump {
	__u64 position;
	__u64 ns;
	__u32 counts[RSCOPE_JUMP_COUNTERS]; /* their low bits, before it */
	__u32 messages;			    /* sent since */
	bool reading;			    /* the latest of them is a READ */
};

#define RSCOPE_MISSING_WINDOW 256
#define RSCOPE_MISSING_WORDS (RSCOPE_MISSING_WINDOW / 64)

/*
 * One connection's sequence. Positions are PSNs widened to 64 bits, so that they never wrap, and
 * an "end" is the position past the last. A round is one pass of the requester over its PSNs: it
 * starts another each time that it goes back to retry.
 *
 * A steady packet touches nothing after the start of @stall, which keeps it to few cache lines.
 */
struct rscope_sequence {
	/* Which PSNs are outstanding? Those from @acked up to @next. */
	__u64 next;  /* past the highest request */
	__u64 acked; /* past the highest response */

	/* What came last? */
	__u64 previous_request;
	__u64 previous_response;
	__u64 request_ns;
	__u32 msn;	 /* the responder's, plus one; 0 until it has sent one */
	__u16 newest_id; /* the IPv4 id of the request that was sent last */
	bool resending;	 /* that request was part of a retry */
	bool ports_vary; /* within this connection, so a new source port means nothing */

	/* How large are its packets? */
	struct {
		__u64 largest_at; /* the first request of the largest size */
		__u16 largest_request;
		__u16 largest_response;
		__u16 mtu; /* 0 until known */
	} sizes;

	/* What is waiting for a later packet to explain it? In a steady flow, nothing. */
	struct {
		__u32 fills; /* of holes: they were overtaken, or are the start of a retry */
		__u8 naks;   /* that no retry has followed yet */
		bool jump;   /* @jump is in use */
	} pending;

	/* Where are its READs? Each takes a PSN for every packet of its response. */
	struct {
		__u64 from;	  /* all requests from here on are known to be READs */
		__u64 open;	  /* the latest request, if it is a READ whose span is unknown */
		__u32 open_bytes; /* 0 if the capture cut it off */
		bool in_response; /* the highest response was not the last of its READ */
		bool in_repeat;	  /* nor was the latest, which was below that */
	} reads;

	/* What has not passed here? Counts for all PSNs, and @missing for the latest. */
	__u64 missing_end; /* once @next is here, no bit of @missing is set */
	struct rscope_psn_holes skipped_requests;
	struct rscope_psn_holes skipped_responses;

	/* Why does it retry, and does that get anywhere? */
	struct rscope_stall stall;
	struct {
		__u64 nak_position;    /* what the latest NAK asked for */
		__u64 end;	       /* below this, a packet that was missing is a resend */
		__u64 implied_nak_end; /* a response here passed over some of a READ's */
		__u64 slowest_ns;      /* an answer that resends outran took this long */
		__u32 rnr_naks;	       /* in a row, for @nak_position */
		bool rnr_waiting;      /* no resend has followed the latest of those */
		bool nak_was_rnr;
		bool selective; /* the responder keeps what comes after a hole */
	} recovery;

	/* A ring of bits, one for each of the latest PSNs. */
	struct {
		__u64 this_round[RSCOPE_MISSING_WORDS];
		__u64 every_round[RSCOPE_MISSING_WORDS];
	} missing;

	/* Do its packets overtake each other? */
	struct {
		__u32 depth;	     /* the most PSNs that have overtaken a packet */
		__u32 pending_depth; /* the same, of the pending fills */
		__u32 early_missed;  /* laid to the capture, though spraying would explain them */
	} reordering;

	/* Where did this connection start, and is it still the same one? */
	__u64 first;
	__u64 opened_ns;
	__u64 doubtful_end; /* below this, responses may be those of a rival that is still unseen */
	struct rscope_jump jump;
};

/* Where an unpaired QP can be found by its PSNs. */
struct rscope_listing {
	__u64 renewed_ns;
	__u32 block;
	__u32 previous_block;
};

/* What the CM agreed for a requester. */
struct rscope_conn_params {
	__u16 mtu;
	__u8 rnr_tries; /* the RNR NAKs in a row that end the QP; 0 if endless or not known */
};

/* A requester's QP: its requests, and the responses to them once it is paired. */
struct rscope_qp {
	struct rscope_key key; /* only in BPF, where it lies in an array */
	struct bpf_spin_lock lock;
	__u32 src_qpn;
	struct rscope_origin origin;
	__u8 pairing;
	bool reconnected; /* CM has set up a new connection on this QP number */
	struct rscope_conn_params agreed;
	struct rscope_sequence sequence;
	__u64 paired_ns;
	__u64 paired_at;
	struct rscope_listing listing;
	struct rscope_tally tally;
	struct rscope_copies copies[RSCOPE_SIDES];
	struct rscope_cnp_copies cnps;
	struct rscope_timers timers;
	struct rscope_paged_rtts rtts;
};

/* The round trips that a QP had no page for. */
struct rscope_outliers {
	struct bpf_spin_lock lock;
	struct rscope_rtts rtts;
};

/* Whose requests the responses to one QP number answer. */
struct rscope_return_path {
	struct bpf_spin_lock lock;
	__u32 responder_qpn; /* 0 until paired */
	__u64 changed_ns;
	__u64 candidates; /* a bit for each hashed QP number that earlier responses have allowed */
	__u32 failed_searches;
	struct rscope_conn_params agreed;
	__u16 src_port;
	__u8 pairing;
};

#define RSCOPE_SHORTCUT_WAYS 4

/*
 * Saves most packets a lookup: responses that of their return path, and in BPF all of them that of
 * their QP's place. The QP has the last word. Keys that hash alike share one, the newest first.
 */
struct rscope_shortcut {
	struct rscope_shortcut_way {
		__u32 answer;
		__u32 check; /* of the key, and for a response of the source port */
	} ways[RSCOPE_SHORTCUT_WAYS];
};

/* Responses and CNPs that could not be given to their requests. */
struct rscope_unmatched {
	struct bpf_spin_lock lock;
	__u32 next_read_psn;
	bool in_read_response;
	struct rscope_origin origin;
	struct rscope_tally tally;
	struct rscope_copies copies;
	struct rscope_cnp_copies cnps;
};

#define RSCOPE_BUCKET_SLOTS 64

struct rscope_psn_slot {
	__u32 tag;     /* a QP number, under eight bits of its hosts' hash */
	__u32 expires; /* in ticks of about a second */
};

/* Unpaired QPs whose hosts and PSN block hash alike. Slots lapse, so nobody need sweep them. */
struct rscope_psn_bucket {
	struct bpf_spin_lock lock;
	__u32 overflowed_until; /* a QP found no slot, so the slots do not show every rival */
	__s32 label_votes;	/* responses with their requests' source port, less the rest */
	struct rscope_psn_slot slots[RSCOPE_BUCKET_SLOTS];
};
