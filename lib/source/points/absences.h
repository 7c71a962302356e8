/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Decides whether a packet that a point lacks was lost, from what the hosts did next. */
#pragma once

#include "model/segment.h"
#include "source/points/sighting.h"
#include "util/hash.h"

/* A segment while it is being counted. */
struct rscope_stretch {
	struct rscope_path_segment segment;
	double delay_sum_ns;
	uint64_t delays;
	uint64_t stopped_ns; /* when a packet got through after its far capture's last frame */
	bool two_way;
};

struct rscope_absence {
	struct rscope_stretch *stretch;
	uint64_t ns;
	bool early; /* before the far capture's first frame */
	bool late;  /* after its last */
};

struct rscope_absences {
	struct rscope_hash pending; /* by QP and PSN, oldest first */
	struct rscope_hash answers; /* by hosts and block of PSNs, or by TCP stream */
	size_t listed;
};

void rscope_absences_init(struct rscope_absences *absences);
void rscope_absences_free(struct rscope_absences *absences);

/*
 * Takes each packet in turn, with its @absence or NULL. @only_qp says that an answer between its
 * hosts can be for no other QP. Returns 0 or -ENOMEM.
 */
int rscope_absences_see(struct rscope_absences *absences, const struct rscope_packet *packet,
			uint32_t points, bool only_qp, const struct rscope_absence *absence);

/* Decides all that were first seen before @ns. */
void rscope_absences_settle(struct rscope_absences *absences, uint64_t ns);
