/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Everything known at one moment. Findings, top and the exports read this and nothing else. */
#pragma once

#include "model/control.h"
#include "model/excerpt.h"
#include "model/flow.h"
#include "model/host.h"
#include "model/probe.h"
#include "model/segment.h"
#include "model/survey.h"
#include "model/timeline.h"
#include "util/list.h"

/* Of the JSON that a snapshot is written as. It changes only if a key changes its meaning. */
#define RSCOPE_SCHEMA 1

/* All flows from one requester to one responder, retired ones included. */
struct rscope_peer {
	struct rscope_addr src;
	struct rscope_addr dst;
	uint32_t live_flows;
	uint8_t vantage;
	struct rscope_tally tally;
	struct rscope_slim_histogram rtt;
};

/* What the flows of a peer, of a job, or else all others, gained while no line listed them. */
struct rscope_summed {
	const char *host;	/* only among several hosts */
	struct rscope_addr src; /* both are all zeroes, but for a peer */
	struct rscope_addr dst;
	char job[sizeof(((struct rscope_owner *)0)->job)];
	uint64_t flows;
	uint64_t packets;
	uint64_t bytes;
	uint64_t ecn_marked;
	uint64_t cnps;
};

/* A flow that a line lists, and that the line before it summed. */
struct rscope_joined {
	uint64_t serial;
	struct rscope_tally before;
};

struct rscope_member {
	struct rscope_addr host;
	uint32_t interface;
	uint64_t copies;
	uint64_t missed;   /* packets of the group since its last copy */
	uint64_t since_ns; /* its last copy, or its joining */
	bool joined;
	bool copies_known; /* frames on their way to it would be seen */
	bool stalled;
};

struct rscope_group_port {
	uint32_t interface;
	uint64_t packets_in;
	uint64_t copies_out;
	bool copies_known; /* as its group has it */
};

struct rscope_group {
	struct rscope_addr address;
	uint64_t packets_in; /* each packet once, wherever it was first seen */
	uint64_t copies_out;
	uint64_t last_ns;
	bool copies_known; /* some frame was seen leaving */
	RSCOPE_LIST(struct rscope_addr) senders;
	RSCOPE_LIST(struct rscope_member) members;
	RSCOPE_LIST(struct rscope_group_port) ports;
};

struct rscope_pause {
	uint8_t sender[6];
	uint8_t priority; /* or RSCOPE_LINK_PAUSE */
	struct rscope_pause_class counts;
};

/* A CM or MPA exchange that was rejected, never finished or had to be repeated. The source began
 * it. */
struct rscope_failed_setup {
	struct rscope_addr src;
	struct rscope_addr dst;
	struct rscope_handshake handshake;
};

/* RoCEv1 that was handed to a router, and that nothing came back for. */
struct rscope_dead_end {
	struct rscope_addr src;
	struct rscope_addr dst;
	struct rscope_addr router; /* all zeroes if only its MAC address gives it away */
	struct rscope_next_hop hop;
};

enum rscope_severity {
	RSCOPE_INFO,
	RSCOPE_WARNING,
	RSCOPE_ERROR,
};

/* On which side of the observation point packets were lost. */
enum rscope_place {
	RSCOPE_PLACE_UNKNOWN,
	RSCOPE_REQUESTERS_SIDE,
	RSCOPE_RESPONDERS_SIDE,
	RSCOPE_BOTH_SIDES,
};

/* Which way the packets that were lost were going. */
enum rscope_lost {
	RSCOPE_LOST_UNSAID,
	RSCOPE_LOST_REQUESTS,
	RSCOPE_LOST_RESPONSES,
	RSCOPE_LOST_BOTH,
	RSCOPE_LOST_EITHER, /* the packets do not tell */
	RSCOPE_LOST_WAYS,
};

#define RSCOPE_FINDING_FLOWS 8
#define RSCOPE_FINDING_QPS 4
#define RSCOPE_FINDING_FIGURES 6

struct rscope_figure {
	const char *name;
	uint64_t value;
	const uint16_t *list; /* the snapshot's, if the value is only a count of these */
};

/* Local QPs, of which the latest few are kept. */
struct rscope_named_qps {
	size_t count;
	struct rscope_local_qp first[RSCOPE_FINDING_QPS];
};

static inline size_t rscope_named_count(const struct rscope_named_qps *qps)
{
	return rscope_min(qps->count, RSCOPE_FINDING_QPS);
}

struct rscope_finding {
	const char *id;
	const char *host; /* only among several hosts */
	enum rscope_severity severity;
	enum rscope_place place;
	enum rscope_lost lost;
	uint64_t began_ns;
	uint64_t active_ns;	 /* its latest sign; 0 if only its figures' rising tells */
	uint64_t ended_ns;	 /* 0 while it lasts; only the agent ends findings */
	struct rscope_text port; /* for a finding from a port's counters; else empty */
	struct rscope_text src;	 /* empty where it is about no one host */
	struct rscope_text dst;
	struct rscope_owner owner; /* where each job has a finding of its own; else not known */
	size_t flow_count;
	const struct rscope_flow *flows[RSCOPE_FINDING_FLOWS]; /* the first few, then NULL */
	struct rscope_figure figures[RSCOPE_FINDING_FIGURES];  /* those in use have a name */
	struct rscope_named_qps qps;			       /* that failed */
	struct rscope_named_qps suspects; /* that only went at the same time: never a label */
	bool suspects_path;		  /* so a probe is its next step */
	char evidence[768];
	char advice[768];
};

struct rscope_interface {
	uint32_t index;
	const char *hook; /* NULL in a capture */
	char name[64];
};

struct rscope_warning {
	char text[512];
};

struct rscope_snapshot {
	char source[256];		  /* the interfaces' or the files' names */
	char host_name[RSCOPE_HOST_NAME]; /* empty for a capture, and for several hosts */
	bool live;			  /* from hooks */
	bool counters_only; /* no packets are seen, so the totals and flows say nothing */
	bool recorded;	    /* read back from an agent's JSON Lines */
	bool ended;
	bool filtered; /* then the totals are those of the flows shown */
	/* Times are on the source's own clock, where 0 is never. rscope_wall_time() converts. */
	uint64_t start_ns;
	uint64_t now_ns;
	int64_t wall_offset_ns;
	uint64_t frames_read;	/* of any kind; captures only */
	uint64_t capture_drops; /* as the capturing tool recorded them */
	bool capture_drops_known;
	struct rscope_survey survey; /* captures only */
	uint32_t max_flows;
	uint64_t live_flows;
	uint64_t retired_flows;
	uint32_t run; /* random, and the same in all snapshots of one agent; 0 for other commands */
	uint64_t omitted_flows; /* left out of ->flows by the agent that sent them */
	double progress; /* through a capture, from 0 to 1; negative if there is no telling */
	struct rscope_host host;
	struct rscope_control control;
	struct rscope_probing probing;
	struct rscope_path path;
	struct rscope_chronicle chronicle;
	RSCOPE_LIST(struct rscope_excerpt) excerpts;
	struct rscope_tally totals;
	RSCOPE_LIST(const struct rscope_flow *) flows; /* by first packet */
	RSCOPE_LIST(const struct rscope_peer *) peers; /* by source, then destination */
	RSCOPE_LIST(struct rscope_summed) summed;
	RSCOPE_LIST(struct rscope_joined) joined; /* in the order of ->flows */
	RSCOPE_LIST(struct rscope_group) groups;
	RSCOPE_LIST(struct rscope_pause) pauses;
	RSCOPE_LIST(struct rscope_failed_setup) failed_setups;
	RSCOPE_LIST(struct rscope_dead_end) dead_ends;
	RSCOPE_LIST(struct rscope_finding) findings; /* worst first */
	RSCOPE_LIST(struct rscope_interface) interfaces;
	uint64_t warnings_dropped;		     /* the oldest, to make room */
	RSCOPE_LIST(struct rscope_warning) warnings; /* about the source, not the traffic */
};

static inline uint64_t rscope_wall_time(const struct rscope_snapshot *snapshot, uint64_t ns)
{
	return ns + snapshot->wall_offset_ns;
}

/* For a pass over all flows, which lie scattered: starts to fetch the first @bytes of a later one.
 */
static inline const struct rscope_flow *rscope_flow_in_turn(const struct rscope_snapshot *snapshot,
							    size_t index, size_t bytes)
{
	enum {
		AHEAD = 4,
		CACHE_LINE = 64
	};

	for (size_t at = 0; at < bytes && index + AHEAD < snapshot->flows.count; at += CACHE_LINE)
		__builtin_prefetch((const char *)snapshot->flows.items[index + AHEAD] + at);
	return snapshot->flows.items[index];
}

/* The name, or failing that the number. */
struct rscope_text rscope_interface_text(const struct rscope_snapshot *snapshot, uint32_t index);

/* These two defuse their text. Each keeps a few hundred at most, and none without memory. */
void rscope_snapshot_name_interface(struct rscope_snapshot *snapshot, uint32_t index,
				    const char *name, const char *hook);
void rscope_snapshot_warn(struct rscope_snapshot *snapshot, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

void rscope_snapshot_forget_interface(struct rscope_snapshot *snapshot, uint32_t index);
void rscope_snapshot_clear_groups(struct rscope_snapshot *snapshot);

/* Frees the lists. The flows and peers belong to whoever made the snapshot. */
void rscope_snapshot_free(struct rscope_snapshot *snapshot);
