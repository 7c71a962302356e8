/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The rows of every list under control seen alike, with kinds and figures declared once. */
#pragma once

#include "datapath/wire/packet.h"
#include "model/control.h"
#include "util/text.h"

enum rscope_throttle_kind {
	RSCOPE_THROTTLE_LIMIT,
	RSCOPE_THROTTLE_INFLOW,
	RSCOPE_THROTTLE_OUTFLOW,
	RSCOPE_THROTTLE_OFFLOAD,
	RSCOPE_THROTTLE_GROUP,
	RSCOPE_THROTTLE_MEMBER,
	RSCOPE_THROTTLE_KINDS,
};

/* Room for an item of any kind. */
union rscope_throttle_item {
	struct rscope_limit limit;
	struct rscope_inflow inflow;
	struct rscope_outflow outflow;
	struct rscope_offloaded offloaded;
	struct rscope_replicated group;
	struct rscope_replica member;
};

/* In the order of their CSV columns. */
enum rscope_throttle_figure {
	RSCOPE_FIGURE_RATE,
	RSCOPE_FIGURE_CREDIT,
	RSCOPE_FIGURE_SHARE,
	RSCOPE_FIGURE_BACKLOG,
	RSCOPE_FIGURE_PROCESSING_RATE,
	RSCOPE_FIGURE_ARRIVED,
	RSCOPE_FIGURE_PROCESSED,
	RSCOPE_FIGURE_SENT,
	RSCOPE_FIGURE_GRANTS,
	RSCOPE_FIGURE_DELAYED,
	RSCOPE_FIGURE_THROTTLED,
	RSCOPE_FIGURE_EXCESS,
	RSCOPE_FIGURE_SLOTS,
	RSCOPE_FIGURE_RESOLVED,
	RSCOPE_FIGURE_REFUSED,
	RSCOPE_FIGURE_MEMBERS,
	RSCOPE_FIGURE_PACKETS,
	RSCOPE_FIGURE_COPIES,
	RSCOPE_FIGURE_LAG,
	RSCOPE_FIGURE_MESSAGES,
	RSCOPE_FIGURE_NAKS,
	RSCOPE_FIGURE_RNR_NAKS,
	RSCOPE_THROTTLE_FIGURES,
};

enum rscope_unit {
	RSCOPE_IN_ONES,
	RSCOPE_IN_BYTES,
	RSCOPE_IN_BYTES_PER_SECOND,
	RSCOPE_IN_NS,
};

struct rscope_throttle_metric {
	const char *name;  /* the JSON key and the CSV column */
	const char *label; /* for a person */
	const char *help;
	enum rscope_unit unit;
	uint16_t offsets[RSCOPE_THROTTLE_KINDS]; /* 0 in a kind that does not have it */
	bool grows;				 /* a count, which never falls */
	bool narrow;				 /* kept in 32 bits */
};

extern const struct rscope_throttle_metric rscope_throttle_metrics[RSCOPE_THROTTLE_FIGURES];

/* It points into its item. */
struct rscope_throttle {
	enum rscope_throttle_kind kind;
	const void *item;
	const struct rscope_addr *src;	  /* NULL for a limit or an outflow */
	const struct rscope_owner *owner; /* NULL unless the QP is this host's */
	const struct rscope_addr *dst;
	uint32_t qpn; /* at the destination; 0 for a limit on all of its traffic */
	const struct rscope_addr *group; /* these two name a group, or a member's; else NULL */
	uint32_t group_qpn;
	enum rscope_actuator actuator;
	/* "met" or "not met"; "active", "let go" or "idle"; a stage or standing; or empty */
	const char *state;
	const char *not_met; /* why, or NULL */
	const char *cause;   /* of a group's being broken or waiting, or NULL */
	bool holds_back;
	bool idle;
	bool let_go;
	bool troubled; /* should draw the eye */
};

struct rscope_throttle_class {
	const char *name;
	size_t list_offset; /* in struct rscope_control */
	size_t item_size;
	struct rscope_throttle (*view)(const void *item);
};

extern const struct rscope_throttle_class rscope_throttle_classes[RSCOPE_THROTTLE_KINDS];

struct rscope_throttle rscope_throttle_of(enum rscope_throttle_kind kind, const void *item);

/* All of the rows, in the order of their kinds. */
size_t rscope_throttle_count(const struct rscope_control *control);
struct rscope_throttle rscope_throttle_at(const struct rscope_control *control, size_t index);

/* Gives an item of zeroes in that kind's list, or NULL if there is no memory for it. */
void *rscope_throttle_add(struct rscope_control *control, enum rscope_throttle_kind kind);

/* What tells it from the others, and is the same in every snapshot. */
struct rscope_key rscope_throttle_key(const struct rscope_throttle *throttle);

/* The host at the other end. */
static inline const struct rscope_addr *rscope_throttle_peer(const struct rscope_throttle *throttle)
{
	return throttle->owner ? throttle->src : throttle->dst;
}

static inline bool rscope_throttle_has(enum rscope_throttle_kind kind, int figure)
{
	return rscope_throttle_metrics[figure].offsets[kind];
}

/* For a figure that the kind has. */
struct rscope_field rscope_throttle_field(enum rscope_throttle_kind kind, int figure);

/* A figure that the kind does not have reads as 0. */
uint64_t rscope_throttle_get(const struct rscope_throttle *throttle, int figure);

static inline const char *rscope_throttle_kind_name(enum rscope_throttle_kind kind)
{
	return rscope_throttle_classes[kind].name;
}

#define RSCOPE_WHY_LET_GO "holding back slows its receiver, or CARC is finding out whether it does"

/* One that is let go has no rate or credit to show. */
bool rscope_throttle_shows(const struct rscope_throttle *throttle, int figure);

/* The actuator's name, or "none"; "-" for a kind that has no rate to be held to. */
const char *rscope_throttle_actuator_text(const struct rscope_throttle *throttle);

/* In its unit, with rates as tc writes them; "-" if it does not show it. */
struct rscope_text rscope_throttle_text(const struct rscope_throttle *throttle, int figure);

/* Copies made for each packet sent; NAN before the first packet. */
double rscope_copies_per_packet(const struct rscope_replicated *group);

bool rscope_is_member_of(const struct rscope_replica *member,
			 const struct rscope_replicated *group);

/* The number, or "all". */
struct rscope_text rscope_throttle_qp_text(const struct rscope_throttle *throttle);
