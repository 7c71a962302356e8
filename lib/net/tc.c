// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/tc.h"

#include <unistd.h>

#include "datapath/wire/base.h"

static const struct {
	struct rscope_tc_priorities priorities;
	enum rscope_tcx_rank ranks[RSCOPE_TC_WAYS];
} places[] = {
	[RSCOPE_TC_OBSERVER] = { { 1, RSCOPE_TC_LAST_PRIORITY },
				 { RSCOPE_TCX_FIRST, RSCOPE_TCX_SECOND } },
	[RSCOPE_TC_CONTROL] = { { 2, 2 }, { RSCOPE_TCX_SECOND, RSCOPE_TCX_FIRST } },
};

static bool filters_only;

void rscope_tc_keep_to_filters(void)
{
	filters_only = true;
}

int rscope_tc_claim_programs(struct rscope_tc_programs *programs, enum rscope_tc_role role,
			     int ingress_fd, int egress_fd)
{
	int err = rscope_tc_claim(&programs->claim);

	if (err)
		return err;
	programs->priorities = places[role].priorities;
	for (int way = 0; way < RSCOPE_TC_WAYS; way++) {
		bool egress = way == RSCOPE_TC_EGRESS;

		programs->ways[way] =
			(struct rscope_tcx_program){ .fd = egress ? egress_fd : ingress_fd,
						     .egress = egress,
						     .rank = places[role].ranks[way],
						     .name = -1 };
		if (!err)
			err = rscope_tcx_announce(&programs->ways[way]);
	}
	if (err)
		rscope_tc_release_programs(programs);
	return err;
}

void rscope_tc_release_programs(const struct rscope_tc_programs *programs)
{
	for (int way = 0; way < RSCOPE_TC_WAYS; way++)
		rscope_tcx_withdraw(&programs->ways[way]);
	close(programs->claim.fd);
}

struct rscope_tc_hooks rscope_tc_unattached(int ifindex)
{
	return (struct rscope_tc_hooks){ ifindex, { -1, -1 }, { .ifindex = ifindex } };
}

int rscope_tc_attach(struct rscope_tc_hooks *hooks, const struct rscope_tc_programs *programs,
		     bool with_ingress)
{
	const struct rscope_tcx_program *ways = programs->ways;
	struct rscope_tc_census census;
	int err;

	if (filters_only || !rscope_tcx_is_supported(hooks->ifindex))
		return rscope_tc_add_filters(
			&hooks->filters, &programs->claim, programs->priorities,
			with_ingress ? ways[RSCOPE_TC_INGRESS].fd : -1, ways[RSCOPE_TC_EGRESS].fd);
	err = rscope_tc_remove_orphan_filters(hooks->ifindex, &census);
	for (int way = with_ingress ? RSCOPE_TC_INGRESS : RSCOPE_TC_EGRESS;
	     way < RSCOPE_TC_WAYS && !err; way++) {
		hooks->links[way] = rscope_tcx_attach(hooks->ifindex, &ways[way]);
		if (hooks->links[way] < 0)
			err = hooks->links[way];
	}
	return err;
}

void rscope_tc_detach(struct rscope_tc_hooks *hooks)
{
	for (int way = 0; way < RSCOPE_TC_WAYS; way++)
		if (hooks->links[way] >= 0)
			close(hooks->links[way]);
	rscope_tc_remove_filters(&hooks->filters);
	*hooks = rscope_tc_unattached(hooks->ifindex);
}

enum rscope_tc_standing rscope_tc_keep_in_front(struct rscope_tc_hooks *hooks,
						const struct rscope_tc_programs *programs)
{
	enum rscope_tc_standing worst = RSCOPE_TC_IN_FRONT, standing;

	if (hooks->filters.egress_priority) {
		if (rscope_tc_filters_were_removed(&hooks->filters))
			return RSCOPE_TC_REMOVED;
		return rscope_tcx_count(hooks->ifindex).foreign ? RSCOPE_TC_BEHIND
								: RSCOPE_TC_IN_FRONT;
	}
	for (int way = 0; way < RSCOPE_TC_WAYS; way++) {
		if (hooks->links[way] < 0)
			continue;
		standing = rscope_tcx_keep_in_front(hooks->ifindex, &programs->ways[way],
						    &hooks->links[way]);
		worst = rscope_max(worst, standing);
	}
	return worst;
}

int rscope_tc_remove_orphans(int ifindex, struct rscope_tc_census *census)
{
	int err = rscope_tc_remove_orphan_filters(ifindex, census);
	int relief = err ?: rscope_tc_remove_relief(ifindex);

	if (relief < 0)
		return relief;
	census->removed += relief;
	census->in_use += rscope_tcx_count(ifindex).ours;
	return 0;
}
