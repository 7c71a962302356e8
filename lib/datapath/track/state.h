/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The engine's tables: what is kept between packets, and what user space reads. */
#pragma once

#include <linux/bpf.h>

#include "datapath/track/copies.h"
#include "datapath/track/roce/paged_rtts.h"
#include "datapath/track/tally.h"
#include "datapath/wire/dgram.h"
#include "datapath/wire/msn_window.h"

enum rscope_table {
	RSCOPE_TABLE_QPS,	 /* struct rscope_qp, by its requests' key */
	RSCOPE_TABLE_OUTLIERS,	 /* struct rscope_outliers, by the same */
	RSCOPE_TABLE_REPLIES,	 /* struct rscope_replies, by the responses' key */
	RSCOPE_TABLE_STRAYS,	 /* struct rscope_strays, by the same */
	RSCOPE_TABLE_STREAMS,	 /* struct rscope_stream, by one TCP direction's key */
	RSCOPE_TABLE_DATAGRAMS,	 /* struct rscope_datagrams, by addresses and UDP ports */
	RSCOPE_TABLE_HANDSHAKES, /* struct rscope_handshake, by the request's key */
	RSCOPE_TABLE_OUTLETS,	 /* struct rscope_outlet, by group, interface and direction */
	RSCOPE_TABLE_MEMBERS,	 /* struct rscope_membership_state, by host and group */
	RSCOPE_TABLE_PAUSES,	 /* struct rscope_pauses, by the sender's MAC address */
	RSCOPE_TABLE_HOPS, /* struct rscope_next_hop, by two hosts; from ARP, by the second alone */
	RSCOPE_TABLES,
};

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
struct rscope_ledger {
	__u64 count;
	__u64 start;
	__u64 end;
	__u64 older_count;
	__u64 older_end;
	__u64 opened_ns; /* of the older part */
};

/* Resends that keep starting from the same place. */
struct rscope_stall {
	__u32 rounds;
	__u32 silent_rounds; /* since anything last came back */
	__u64 position;
	__u64 sent_end; /* how far sending had come at the latest of them */
	__u64 since_ns;
	__u64 sent_ns;		 /* the last sending before them; 0 if not known */
	__u64 answered_after_ns; /* from the first of them */
	__u32 read_bytes;	 /* if it is a READ; all ones if the capture cut that off */
	bool full_size;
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

/* One connection's sequence. Positions are PSNs widened to 64 bits, so that they never wrap. */
struct rscope_sequence {
	/* What a steady packet touches comes first, in as few cache lines as can be. */
	__u64 next;  /* past the highest request */
	__u64 acked; /* past the highest response */
	__u64 previous_request;
	__u64 previous_response;
	__u64 request_ns;
	__u64 plain_end;       /* past the highest request not known to be a READ */
	__u64 open_read;       /* the latest request, if it is a READ whose span is unknown */
	__u32 open_read_bytes; /* 0 if the capture cut it off */
	__u32 late;	       /* fills of holes that may yet prove to be the start of a resend */
	__u32 msn;	       /* of the latest response, as the packet has it */
	__u16 mtu;
	__u16 newest_id;
	__u16 largest_request;
	__u16 largest_response;
	__u8 asks; /* NAKs that no resend has followed yet */
	bool asked_by_rnr;
	bool resending;
	bool in_read_response; /* the highest response was not the last of its READ */
	bool in_repeated_read; /* nor was the latest, which was below that */
	bool jumped;
	bool ports_vary; /* within this connection, so a new source port means nothing */
	bool selective;	 /* the responder keeps what comes after a hole */
	__u64 missing[RSCOPE_MISSING_WORDS]; /* a ring of bits: not seen in this round */
	__u64 unseen[RSCOPE_MISSING_WORDS];  /* nor in any other */
	struct rscope_ledger skipped_requests;
	struct rscope_ledger skipped_responses;
	struct rscope_stall stall;
	__u64 first;
	__u64 asked_from; /* by the latest NAK */
	__u64 asked_end;  /* below this, a packet that was missing is a resend */
	__u64 read_hole_end;
	__u64 doubtful_end; /* below this, responses may be those of a rival that is still unseen */
	__u64 largest_at;   /* the first request of the largest size */
	__u64 opened_ns;
	__u64 slowest_ns;   /* an answer that resends outran took this long */
	__u32 depth;	    /* the most PSNs that have overtaken a packet */
	__u32 late_depth;   /* the same, of those that are only late so far */
	__u32 early_missed; /* laid to the capture, though spraying would explain them */
	__u32 rnr_naks;	    /* in a row, for asked_from */
	bool rnr_pending;   /* no resend has followed the latest of those */
	struct rscope_jump jump;
};

/* Where an unpaired QP can be found by its PSNs. */
struct rscope_listing {
	__u64 renewed_ns;
	__u32 block;
	__u32 previous_block;
};

/* What the first packet of a flow tells about it. */
struct rscope_origin {
	__u32 interface;
	__u16 src_port;
	__u16 vlan;
	__u8 protocol;
	__u8 transport;
	__u8 direction;
	__u8 priority; /* in its VLAN tag; 0 without one */
};

/* What the CM agreed for a requester. */
struct rscope_terms {
	__u16 mtu;
	__u8 rnr_tries; /* the RNR NAKs in a row that end the QP; 0 if endless or not known */
};

/* A requester's QP: its requests, and the responses to them once it is paired. */
struct rscope_qp {
	struct bpf_spin_lock lock;
	__u32 src_qpn;
	struct rscope_origin origin;
	__u8 pairing;
	bool reconnected; /* CM has set up a new connection on this QP number */
	struct rscope_terms agreed;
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
struct rscope_replies {
	struct bpf_spin_lock lock;
	__u32 responder_qpn; /* 0 until paired */
	__u64 changed_ns;
	__u64 candidates; /* a bit for each hashed QP number that earlier responses have allowed */
	__u32 failed_searches;
	struct rscope_terms agreed;
	__u16 src_port;
	__u8 pairing;
};

/* A copy of that, in an array, which saves most responses a lookup. The QP has the last word. */
struct rscope_shortcut {
	__u32 responder_qpn;
	__u32 check; /* of the key and the source port */
};

/* Responses and CNPs that could not be given to their requests. */
struct rscope_strays {
	struct bpf_spin_lock lock;
	__u32 next_read_psn;
	bool in_read_response;
	struct rscope_origin origin;
	struct rscope_tally tally;
	struct rscope_copies copies;
	struct rscope_cnp_copies cnps;
};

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

/* A payload that an MTU in the path may be too small for. */
#define RSCOPE_LARGE_BYTES 1024

struct rscope_hole {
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
	__u32 ack_vantage;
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
	bool reads_adrift; /* the timers no longer line up with the Read Requests outstanding */
	bool in_read_response;
	struct rscope_stall stall;
	struct rscope_hole holes[RSCOPE_TCP_HOLES];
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
	struct rscope_terms for_peer;
	__u16 port;
	__u16 reason;
	__u8 state;
	__u8 protocol;
	__u8 purpose;
	__u64 first_ns;
	__u64 last_ns;
	__u64 patient_until_ns; /* as an MRA asked; 0 if there was none */
};

/* The interface that stands for a whole group: each of its packets, once. */
#define RSCOPE_WHOLE_GROUP 0xffffffffU

/* A multicast group's frames on one interface, in one direction. */
struct rscope_outlet {
	struct bpf_spin_lock lock;
	__u64 packets;
	__u64 group_packets; /* the whole group's count at the latest of them */
	__u64 last_ns;
};

struct rscope_membership_state {
	struct bpf_spin_lock lock;
	__u32 interface;
	__u64 changed_ns;
	__u64 last_ns;
	__u64 group_packets; /* the whole group's count when the host joined */
	__u8 direction;
	bool joined;
};

/* Pause frames for one priority. A burst is a run of them that keeps traffic mostly stopped. */
struct rscope_pause_class {
	__u64 frames;
	__u64 stops;
	__u64 quanta;
	__u64 burst_ns;
	__u64 burst_stops;
	__u64 burst_paused_ns;
	__u64 stop_ns;
	__u64 resume_ns; /* when the latest stop ended, or runs out */
	__u64 storm_ns;	 /* the latest burst that was long enough to be a storm */
	__u64 storm_end_ns;
	__u64 storm_stops;
};

struct rscope_pauses {
	struct bpf_spin_lock lock;
	__u64 last_ns;
	struct rscope_pause_class classes[RSCOPE_PAUSE_CLASSES];
};

/* The MAC address that RoCEv1 for a host is sent to, or that ARP gave for it. */
struct rscope_next_hop {
	struct bpf_spin_lock lock;
	__u8 mac[RSCOPE_MAC_BYTES];
	__u64 packets;
	__u64 first_ns;
	__u64 last_ns;
};

#define RSCOPE_WAITING_SEATS 64

struct rscope_seat {
	__u32 who;   /* a QP number, under eight bits of its hosts' hash */
	__u32 until; /* in ticks of about a second */
};

/* Unpaired QPs whose hosts and PSN block hash alike. Seats lapse, so nobody need sweep them. */
struct rscope_waiting_room {
	struct bpf_spin_lock lock;
	__u32 crowded_until; /* somebody was turned away, so the seats do not show every rival */
	__s32 label_votes;   /* for responses having their requests' source port, less those against
			      */
	struct rscope_seat seats[RSCOPE_WAITING_SEATS];
};

#define RSCOPE_MAX_IWARP_PORTS 8

struct rscope_engine_config {
	__u32 waiting_rooms;
	__u32 shortcuts; /* a power of two */
	__u32 iwarp_port_count;
	__u16 iwarp_ports[RSCOPE_MAX_IWARP_PORTS];
	bool thorough;
};

/* Room for the value of any table. */
union rscope_entry {
	struct rscope_qp qp;
	struct rscope_outliers outliers;
	struct rscope_replies replies;
	struct rscope_strays strays;
	struct rscope_stream stream;
	struct rscope_datagrams datagrams;
	struct rscope_handshake handshake;
	struct rscope_outlet outlet;
	struct rscope_membership_state membership;
	struct rscope_pauses pauses;
	struct rscope_next_hop hop;
};

RSCOPE_INLINE void rscope_note_origin(struct rscope_origin *origin,
				      const struct rscope_packet *packet)
{
	origin->interface = packet->arrival.interface;
	origin->src_port = packet->src_port;
	origin->vlan = packet->vlan & RSCOPE_VLAN_ID_MASK;
	origin->priority = packet->vlan >> RSCOPE_VLAN_PRIORITY_SHIFT;
	origin->protocol = packet->protocol;
	origin->transport = packet->transport;
	origin->direction = packet->arrival.direction;
}

RSCOPE_INLINE void rscope_stall_note(struct rscope_stall *stall, __u64 position, __u64 sent_end,
				     __u64 now)
{
	if (stall->position != position)
		*stall = (struct rscope_stall){ .position = position, .since_ns = now };
	stall->sent_end = sent_end;
	stall->rounds++;
	stall->silent_rounds++;
}
