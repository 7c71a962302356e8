// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/tc_filters.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "net/tc_names.h"
#include "net/tc_query.h"

/* A priority holds one kind of classifier, so somebody else's may push ours along. */
#define PRIORITY_TRIES 16

/*
 * A handle is a claim's id over this flag: rdmascope made the qdisc. Kept there, the fact survives
 * kill -9 and goes with the interface. cls_bpf takes no handle above INT_MAX.
 */
#define OUR_QDISC 1
#define RELIEF (INT32_MAX >> 1) /* in a claim's place, for filters that are left on purpose */

int rscope_tc_claim(struct rscope_tc_claim *claim)
{
	do {
		claim->id = arc4random_uniform(RELIEF - 1) + 1;
		claim->fd = rscope_tc_hold("tc", claim->id);
	} while (claim->fd == -EADDRINUSE);
	return claim->fd < 0 ? claim->fd : 0;
}

static struct bpf_tc_hook hook_of(int ifindex, enum bpf_tc_attach_point point)
{
	struct bpf_tc_hook hook;

	/* libbpf wants the padding to be zero as well. */
	memset(&hook, 0, sizeof(hook));
	hook.sz = sizeof(hook);
	hook.ifindex = ifindex;
	hook.attach_point = point;
	return hook;
}

static int remove_filter(int ifindex, enum bpf_tc_attach_point point, __u32 handle, __u32 priority)
{
	LIBBPF_OPTS(bpf_tc_opts, which, .handle = handle, .priority = priority);
	struct bpf_tc_hook hook = hook_of(ifindex, point);

	return priority ? bpf_tc_detach(&hook, &which) : 0;
}

static int add_filter(const struct rscope_tc_filters *filters, enum bpf_tc_attach_point point,
		      __u32 priority, int program_fd, __u32 *added)
{
	struct bpf_tc_hook hook = hook_of(filters->ifindex, point);
	int err = -EINVAL;

	for (int i = 0; i < PRIORITY_TRIES && err == -EINVAL; i++, priority++) {
		LIBBPF_OPTS(bpf_tc_opts, how, .prog_fd = program_fd, .handle = filters->handle,
			    .priority = priority);

		err = bpf_tc_attach(&hook, &how);
		if (!err)
			*added = priority;
	}
	return err;
}

struct survey {
	enum rscope_ingress_qdisc qdisc;
	struct rscope_tc_census census;
	bool our_qdisc;
};

/* Removes the orphans; or else the relief, if it is @for_relief. */
static int sweep(int ifindex, bool for_relief, struct survey *survey)
{
	struct rscope_tc_state state;
	int err = rscope_tc_query(ifindex, &state);

	*survey = (struct survey){ .qdisc = state.qdisc };
	for (size_t i = 0; i < state.filters.count && !err; i++) {
		const struct rscope_tc_filter *filter = &state.filters.items[i];
		int held;

		if (!filter->ours)
			continue;
		survey->our_qdisc |= filter->handle & OUR_QDISC;
		if ((filter->handle >> 1 == RELIEF) != for_relief)
			continue;
		held = rscope_tc_hold("tc", filter->handle >> 1);
		if (held < 0) {
			survey->census.in_use++;
			continue;
		}
		err = remove_filter(ifindex, filter->egress ? BPF_TC_EGRESS : BPF_TC_INGRESS,
				    filter->handle, filter->priority);
		survey->census.removed += !err;
		/* Another process was clearing up too. */
		if (err == -ENOENT || err == -EINVAL)
			err = 0;
		close(held);
	}
	free(state.filters.items);
	return err;
}

static void remove_qdisc_if_unused(int ifindex)
{
	struct bpf_tc_hook qdisc = hook_of(ifindex, BPF_TC_INGRESS | BPF_TC_EGRESS);
	struct rscope_tc_state state;

	if (!rscope_tc_query(ifindex, &state) && state.qdisc == RSCOPE_QDISC_CLSACT &&
	    !state.filters.count)
		bpf_tc_hook_destroy(&qdisc);
	free(state.filters.items);
}

static int clear_up(int ifindex, bool for_relief, struct rscope_tc_census *census)
{
	struct survey survey;
	int err = sweep(ifindex, for_relief, &survey);

	*census = survey.census;
	if (!err && survey.our_qdisc)
		remove_qdisc_if_unused(ifindex);
	return err;
}

int rscope_tc_remove_orphan_filters(int ifindex, struct rscope_tc_census *census)
{
	return clear_up(ifindex, false, census);
}

int rscope_tc_remove_relief(int ifindex)
{
	struct rscope_tc_census census;

	return clear_up(ifindex, true, &census) ?: (int)census.removed;
}

int rscope_tc_add_filters(struct rscope_tc_filters *filters, const struct rscope_tc_claim *claim,
			  struct rscope_tc_priorities priorities, int ingress_fd, int egress_fd)
{
	struct bpf_tc_hook qdisc = hook_of(filters->ifindex, BPF_TC_INGRESS | BPF_TC_EGRESS);
	struct survey survey;
	int err = sweep(filters->ifindex, false, &survey);

	if (err)
		return err;
	if (survey.qdisc == RSCOPE_QDISC_INGRESS)
		return -EBUSY;
	if (survey.qdisc == RSCOPE_QDISC_NONE) {
		err = bpf_tc_hook_create(&qdisc);
		if (err && err != -EEXIST)
			return err;
		survey.our_qdisc = !err;
	}
	filters->handle = claim->id << 1 | (survey.our_qdisc ? OUR_QDISC : 0);
	err = ingress_fd < 0 ? 0
			     : add_filter(filters, BPF_TC_INGRESS, priorities.ingress, ingress_fd,
					  &filters->ingress_priority);
	return err
		       ?: add_filter(filters, BPF_TC_EGRESS, priorities.egress, egress_fd,
				     &filters->egress_priority);
}

int rscope_tc_leave_relief(int ifindex, int ingress_fd, int egress_fd)
{
	const struct rscope_tc_priorities last = { RSCOPE_TC_LAST_PRIORITY + 1,
						   RSCOPE_TC_LAST_PRIORITY + 1 };
	struct rscope_tc_filters filters = { .ifindex = ifindex };
	int err;

	rscope_tc_remove_relief(ifindex);
	err = rscope_tc_add_filters(&filters, &(struct rscope_tc_claim){ RELIEF, -1 }, last,
				    ingress_fd, egress_fd);
	if (err)
		rscope_tc_remove_filters(&filters);
	return err;
}

void rscope_tc_remove_filters(const struct rscope_tc_filters *filters)
{
	remove_filter(filters->ifindex, BPF_TC_INGRESS, filters->handle, filters->ingress_priority);
	remove_filter(filters->ifindex, BPF_TC_EGRESS, filters->handle, filters->egress_priority);
	if (filters->handle & OUR_QDISC)
		remove_qdisc_if_unused(filters->ifindex);
}

static bool was_removed(const struct rscope_tc_filters *filters, enum bpf_tc_attach_point point,
			__u32 priority)
{
	LIBBPF_OPTS(bpf_tc_opts, which, .handle = filters->handle, .priority = priority);
	struct bpf_tc_hook hook = hook_of(filters->ifindex, point);
	int err = priority ? bpf_tc_query(&hook, &which) : 0;

	return err == -ENOENT || err == -EINVAL;
}

bool rscope_tc_filters_were_removed(const struct rscope_tc_filters *filters)
{
	return was_removed(filters, BPF_TC_INGRESS, filters->ingress_priority) ||
	       was_removed(filters, BPF_TC_EGRESS, filters->egress_priority);
}

/* Within a priority the newest filter runs first. Handle 0 is only a priority's heading. */
bool rscope_tc_filters_are_preceded(const struct rscope_tc_filters *filters)
{
	struct rscope_tc_state state;
	bool found = false;

	rscope_tc_query(filters->ifindex, &state);
	for (size_t i = 0; i < state.filters.count; i++) {
		const struct rscope_tc_filter *other = &state.filters.items[i];

		found |= !other->ours && other->handle &&
			 other->priority < (other->egress ? filters->egress_priority
							  : filters->ingress_priority);
	}
	free(state.filters.items);
	return found;
}
