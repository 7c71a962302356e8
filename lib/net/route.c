// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/route.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <string.h>

#include "net/nl_query.h"

static int note_route(const struct nlmsghdr *message, void *context)
{
	const struct nlattr *attrs[RTA_MAX + 1], *metrics[RTAX_MTU + 1];
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	struct rscope_route *route = context;

	rscope_nl_sort_after(message, sizeof(*header), attrs, RSCOPE_ARRAY_SIZE(attrs));
	route->local = header->rtm_type == RTN_LOCAL;
	route->has_source = rscope_nl_address(attrs[RTA_PREFSRC], &route->source);
	route->has_gateway = rscope_nl_address(attrs[RTA_GATEWAY], &route->gateway);
	if (attrs[RTA_METRICS]) {
		rscope_nl_sort(mnl_attr_get_payload(attrs[RTA_METRICS]),
			       mnl_attr_get_payload_len(attrs[RTA_METRICS]), metrics,
			       RSCOPE_ARRAY_SIZE(metrics));
		route->mtu = rscope_nl_number(metrics[RTAX_MTU]);
	}
	if (!if_indextoname(rscope_nl_number(attrs[RTA_OIF]), route->netdev))
		return MNL_CB_ERROR;
	rscope_defuse(route->netdev);
	return MNL_CB_OK;
}

int rscope_route_to(const struct rscope_addr *peer, struct rscope_route *route)
{
	struct rscope_nl_request request;
	struct nlmsghdr *message = rscope_nl_begin(&request, RTM_GETROUTE, NLM_F_ACK);
	struct rtmsg *header = mnl_nlmsg_put_extra_header(message, sizeof(*header));

	*route = (struct rscope_route){ 0 };
	header->rtm_family = rscope_nl_put_address(message, RTA_DST, peer);
	header->rtm_dst_len = header->rtm_family == AF_INET ? 32 : 128;
	return rscope_nl_query(NETLINK_ROUTE, message, note_route, route);
}
