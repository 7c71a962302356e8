/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What several hosts' recordings say happened, in one order. */
#pragma once

#include "model/probe.h"

struct rscope_timeline_entry {
	uint64_t ns;
	char host[RSCOPE_HOST_NAME]; /* that recorded it */
	char kind[32];		     /* a finding's id, or an event's kind */
	uint8_t severity;	     /* an enum rscope_severity; an event is information */
	char text[320];
};

#define RSCOPE_KEPT_BREAKS 8

struct rscope_recorded_host {
	const char *name;  /* no two have the same */
	char file[256];	   /* that has its oldest line */
	uint64_t start_ns; /* of its part of the window; 0 if it has no line there */
	uint64_t end_ns;
	/* The last line of each of the latest runs whose agent did not say that it was ending. */
	uint64_t breaks_ns[RSCOPE_KEPT_BREAKS];
	RSCOPE_LIST(struct rscope_addr) addresses;
};

struct rscope_chronicle {
	RSCOPE_LIST(struct rscope_recorded_host) hosts;
	RSCOPE_LIST(struct rscope_timeline_entry) entries; /* oldest first */
	char first_host[RSCOPE_HOST_NAME]; /* that failed first, or was waited for; or empty */
	char verdict[1024];		   /* the same for a person, with the reason */
};
