// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/qdisc.h"

#include <errno.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <string.h>

#include "datapath/pace/state.h"
#include "net/nl_query.h"

/* The responses to a few large READs are all queued at once. */
#define LEAST_FLOW_LIMIT 5000
#define LEAST_LIMIT 10000

struct survey {
	unsigned int ifindex;
	struct rscope_egress *egress;
	bool others;
};

static void note_fq(struct rscope_egress *egress, const struct nlattr **attrs)
{
	const struct nlattr *options[TCA_FQ_HORIZON + 1] = { 0 };
	struct tc_stats stats = { 0 };

	if (attrs[TCA_OPTIONS])
		rscope_nl_sort(mnl_attr_get_payload(attrs[TCA_OPTIONS]),
			       mnl_attr_get_payload_len(attrs[TCA_OPTIONS]), options,
			       RSCOPE_ARRAY_SIZE(options));
	if (attrs[TCA_STATS])
		memcpy(&stats, mnl_attr_get_payload(attrs[TCA_STATS]),
		       rscope_min(mnl_attr_get_payload_len(attrs[TCA_STATS]), sizeof(stats)));
	egress->fq = true;
	egress->limit = rscope_min(egress->limit, rscope_nl_number(options[TCA_FQ_PLIMIT]));
	egress->flow_limit =
		rscope_min(egress->flow_limit, rscope_nl_number(options[TCA_FQ_FLOW_PLIMIT]));
	egress->horizon_ns =
		rscope_min(egress->horizon_ns, rscope_nl_number(options[TCA_FQ_HORIZON]) * 1000ULL);
	egress->drops += stats.drops;
}

static void note_root(struct rscope_root_qdisc *root, uint32_t handle, const struct nlattr **attrs)
{
	rscope_nl_string(attrs[TCA_KIND], root->kind, sizeof(root->kind));
	root->handle = handle;
	if (!attrs[TCA_OPTIONS])
		return;
	root->option_bytes = mnl_attr_get_payload_len(attrs[TCA_OPTIONS]);
	memcpy(root->options, mnl_attr_get_payload(attrs[TCA_OPTIONS]),
	       rscope_min(root->option_bytes, sizeof(root->options)));
}

static int note_qdisc(const struct nlmsghdr *message, void *context)
{
	const struct tcmsg *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *attrs[TCA_STATS + 1];
	struct survey *survey = context;
	char kind[IF_NAMESIZE];

	if (header->tcm_ifindex != (int)survey->ifindex || header->tcm_parent == TC_H_CLSACT)
		return MNL_CB_OK;
	rscope_nl_sort_after(message, sizeof(*header), attrs, RSCOPE_ARRAY_SIZE(attrs));
	if (header->tcm_parent == TC_H_ROOT)
		note_root(&survey->egress->root, header->tcm_handle, attrs);
	rscope_nl_string(attrs[TCA_KIND], kind, sizeof(kind));
	if (!strcmp(kind, "fq"))
		note_fq(survey->egress, attrs);
	else if (strcmp(kind, "mq") != 0)
		survey->others = true;
	return MNL_CB_OK;
}

int rscope_inspect_egress(unsigned int ifindex, struct rscope_egress *egress)
{
	struct survey survey = { ifindex, egress, false };
	struct rscope_nl_request request;
	struct nlmsghdr *message = rscope_nl_begin(&request, RTM_GETQDISC, NLM_F_DUMP);
	int err;

	*egress = (struct rscope_egress){ .limit = UINT32_MAX,
					  .flow_limit = UINT32_MAX,
					  .horizon_ns = UINT64_MAX };
	if (!ifindex)
		return -ENODEV;
	mnl_nlmsg_put_extra_header(message, sizeof(struct tcmsg));
	err = rscope_nl_query(NETLINK_ROUTE, message, note_qdisc, &survey);
	egress->fq &= !err && !survey.others;
	return err;
}

const char *rscope_egress_fault(const struct rscope_egress *egress)
{
	if (!egress->fq)
		return "does not have the fq qdisc";
	if (egress->flow_limit < LEAST_FLOW_LIMIT || egress->limit < LEAST_LIMIT)
		return "has fq with limits so low that it would drop paced packets";
	if (egress->horizon_ns <= RSCOPE_LONGEST_HOLD_NS + RSCOPE_SECOND)
		return "has fq with too short a horizon";
	return NULL;
}
