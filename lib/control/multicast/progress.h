/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a replicator's figures say of a group's members. */
#pragma once

#include "model/control.h"
#include "proto/peer_group.h"

/*
 * One unanswered resend is just loss. The rounds must also have taken as long as timeouts do, since
 * another member's RNR NAKs bring them on quickly.
 */
#define RSCOPE_SILENT_ROUNDS 3

bool rscope_is_silent(const struct rscope_peer_progress *progress, uint32_t rounds,
		      uint64_t ack_timeout_ns);

struct rscope_replica rscope_replica_at(const struct rscope_addr *address, uint32_t qpn,
					const struct rscope_peer_progress *progress,
					uint64_t ack_timeout_ns);

/* Lists them, with what follows from seeing all of them together. Returns 0 or -ENOMEM. */
int rscope_report_group(struct rscope_control *control, const struct rscope_replicated *group,
			const struct rscope_replica *members, uint32_t count);
