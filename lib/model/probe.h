/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What an active test of the paths to other hosts found. */
#pragma once

#include "model/host.h"

#define RSCOPE_MOST_CASES 256
#define RSCOPE_HOST_NAME 64

/* A flow label can choose only the ports from here up. */
#define RSCOPE_FIRST_SOURCE_PORT 0xc000

enum rscope_case_verdict {
	RSCOPE_CASE_FINE, /* no worse than the others */
	RSCOPE_CASE_SLOW,
	RSCOPE_CASE_LOSSY,
	RSCOPE_CASE_DEAD,
	RSCOPE_CASE_VERDICTS,
};

/* The packets that were sent with one source port, one DSCP or one size. */
struct rscope_probe_case {
	uint16_t value;
	uint8_t verdict;
	bool of_job; /* it was asked for by name */
	uint32_t sent;
	uint32_t lost;
	uint32_t timed; /* the packets that the next two are of */
	uint64_t least_ns;
	uint64_t median_ns;
};

/* The values of the cases that have one verdict or another. */
struct rscope_case_values {
	uint16_t count;
	uint16_t values[RSCOPE_MOST_CASES];
};

struct rscope_probe_series {
	RSCOPE_LIST(struct rscope_probe_case) cases;
	struct rscope_case_values losing;
	struct rscope_case_values slow;
	uint64_t usual_ns; /* among the quicker cases */
};

enum rscope_probe_way {
	RSCOPE_OUTWARD,
	RSCOPE_HOMEWARD,
	RSCOPE_PROBE_WAYS,
};

struct rscope_probe_direction {
	struct rscope_addr src;
	struct rscope_addr dst;
	bool tried;
	bool reached;
	bool loses_acks;      /* which a size's losses cannot be told from */
	uint16_t source_port; /* these two were held while something else was varied */
	uint8_t dscp;
	uint32_t largest_payload;	  /* that arrived */
	struct rscope_probe_series ports; /* one case, whose value is 0, where there are no ports */
	struct rscope_probe_series dscps;
	struct rscope_probe_series sizes;
};

struct rscope_gid_pair {
	struct rscope_gid local;
	struct rscope_gid remote;
	bool works;
	char trouble[120];
};

struct rscope_probe_note {
	char text[240];
};

/* Between one port of this host's, which names the rail, and one of another's. */
struct rscope_probe {
	char target[RSCOPE_HOST_NAME * 4]; /* as it was given */
	char host[RSCOPE_HOST_NAME];	   /* as it calls itself */
	uint64_t host_id; /* the same for all of a host's addresses; 0 if not known */
	struct rscope_text rail;
	struct rscope_text remote_port;
	char trouble[512]; /* why it could not be done, with the remedy; or empty */
	uint8_t fabric;
	uint32_t mtu; /* the largest payload that was tried */
	uint64_t began_ns;
	RSCOPE_LIST(struct rscope_gid_pair) pairs; /* the one that was asked for comes first */
	struct rscope_probe_direction directions[RSCOPE_PROBE_WAYS];
	RSCOPE_LIST(struct rscope_probe_note) notes;
};

struct rscope_probing {
	RSCOPE_LIST(struct rscope_probe) probes;
	/* What the failures have in common. Each is empty unless they have. */
	char shared_host[RSCOPE_HOST_NAME * 4];
	struct rscope_text shared_rail;
	char summary[512];
};

const char *rscope_case_verdict_name(unsigned int verdict);

/* Wilson's interval at 95% for the share that is lost. */
struct rscope_interval {
	double low;
	double high;
};

struct rscope_interval rscope_loss_interval(uint64_t lost, uint64_t sent);

/* "20% (11 to 34%)". */
struct rscope_text rscope_loss_text(uint64_t lost, uint64_t sent);

/* The sum of the cases whose verdict is from @best to @worst. Its value is their number. */
struct rscope_probe_case rscope_sum_cases(const struct rscope_probe_series *series,
					  enum rscope_case_verdict best,
					  enum rscope_case_verdict worst);

/* The sum of all cases that do not stand out by their loss. */
struct rscope_probe_case rscope_background(const struct rscope_probe_direction *direction);

bool rscope_is_same_host(const struct rscope_probe *one, const struct rscope_probe *other);

void rscope_probe_note(struct rscope_probe *probe, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
