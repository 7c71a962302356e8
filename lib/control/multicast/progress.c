// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/multicast/progress.h"

#include <endian.h>
#include <errno.h>

bool rscope_is_silent(const struct rscope_peer_progress *progress, uint32_t rounds,
		      uint64_t ack_timeout_ns)
{
	return be32toh(progress->silent_rounds) >= rounds &&
	       be64toh(progress->silent_ns) >= (2 * rounds - 1) * ack_timeout_ns / 2;
}

struct rscope_replica rscope_replica_at(const struct rscope_addr *address, uint32_t qpn,
					const struct rscope_peer_progress *progress,
					uint64_t ack_timeout_ns)
{
	struct rscope_replica member = { .dst = *address,
					 .qpn = qpn,
					 .lag = be64toh(progress->lag),
					 .messages = be64toh(progress->messages),
					 .naks = be64toh(progress->naks),
					 .rnr_naks = be64toh(progress->rnr_naks) };

	if (progress->failed)
		member.standing = RSCOPE_IN_ERROR;
	else if (rscope_is_silent(progress, RSCOPE_SILENT_ROUNDS, ack_timeout_ns))
		member.standing = RSCOPE_NOT_ANSWERING;
	return member;
}

int rscope_report_group(struct rscope_control *control, const struct rscope_replicated *group,
			const struct rscope_replica *members, uint32_t count)
{
	struct rscope_replicated *shown = rscope_list_add(&control->groups);
	uint64_t least = UINT64_MAX, most = 0;

	if (!shown)
		return -ENOMEM;
	*shown = *group;
	for (uint32_t i = 0; i < count; i++) {
		if (members[i].standing == RSCOPE_EVICTED)
			continue;
		shown->members++;
		least = rscope_min(least, members[i].lag);
		most = rscope_max(most, members[i].lag);
	}
	for (uint32_t i = 0; i < count; i++) {
		struct rscope_replica *member = rscope_list_add(&control->members);

		if (!member)
			return -ENOMEM;
		*member = members[i];
		member->src = group->src;
		member->group = group->dst;
		member->group_qpn = group->qpn;
		member->holds_back =
			member->standing != RSCOPE_EVICTED && member->lag == most && most > least;
	}
	return 0;
}
