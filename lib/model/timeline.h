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

struct rscope_chronicle {
	RSCOPE_LIST(struct rscope_timeline_entry) entries; /* oldest first */
	char first_host[RSCOPE_HOST_NAME]; /* that failed first, or was waited for; or empty */
	char verdict[512];		   /* the same for a person, with the reason */
};
