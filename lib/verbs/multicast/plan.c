// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/multicast/plan.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "datapath/wire/roce.h"
#include "verbs/last_error.h"

#define DEFAULT_ACK_TIMEOUT 16
#define MAX_ACK_TIMEOUT 31
#define MAX_DEPTH (1U << 24)
#define ALL_FLAGS (RSCOPE_GROUP_EVICT | RSCOPE_GROUP_PRIORITY)

/* The agent looks every 100 ms, and must evict before the QP's retries run out. */
#define LEAST_EVICTING_ACK_TIMEOUT 15

static int check(const struct rscope_group_attr *attr, __u32 ack_timeout)
{
	if (!rscope_multicast_method_str(attr->method) || attr->flags & ~ALL_FLAGS)
		return rscope_refuse(EINVAL,
				     "this library lacks method %u or flags %#x; see "
				     "rscope_create_group(3)",
				     attr->method, attr->flags);
	if (!attr->pd || !attr->send_cq)
		return rscope_refuse(EINVAL, "the group has no PD or no CQ; set pd and send_cq");
	if (!attr->cap.max_send_wr || attr->cap.max_send_wr > MAX_DEPTH)
		return rscope_refuse(EINVAL,
				     "a group cannot have a max_send_wr of %u; give 1 to %u",
				     attr->cap.max_send_wr, MAX_DEPTH);
	if (!attr->members || !attr->member_count || attr->member_count > RSCOPE_MAX_MEMBERS)
		return rscope_refuse(EINVAL, "a group cannot have %u members; describe 1 to %d",
				     attr->members ? attr->member_count : 0, RSCOPE_MAX_MEMBERS);
	if (ack_timeout > MAX_ACK_TIMEOUT)
		return rscope_refuse(EINVAL, "%u is not an ACK timeout; give 0 to %d", ack_timeout,
				     MAX_ACK_TIMEOUT);
	if (attr->flags & RSCOPE_GROUP_EVICT && attr->method != RSCOPE_MULTICAST_UNICAST &&
	    ack_timeout < LEAST_EVICTING_ACK_TIMEOUT)
		return rscope_refuse(
			EINVAL,
			"with an ACK timeout of %u, a send would fail before the agent "
			"could evict; give %d or more",
			ack_timeout, LEAST_EVICTING_ACK_TIMEOUT);
	return 0;
}

/* Without the flag, the caller's struct may end before these fields. */
static int take_priority(const struct rscope_group_attr *attr, struct rscope_priority *priority)
{
	if (!(attr->flags & RSCOPE_GROUP_PRIORITY))
		return 0;
	if (attr->sl > RSCOPE_MAX_SL)
		return rscope_refuse(EINVAL, "%u is not a service level; give 0 to %d", attr->sl,
				     RSCOPE_MAX_SL);
	*priority = (struct rscope_priority){ attr->traffic_class, attr->sl };
	return 0;
}

static int parse_address(const char *text, struct rscope_addr *address)
{
	__be32 ipv4;

	if (!text || inet_pton(AF_INET6, text, address) == 1)
		return 0;
	if (inet_pton(AF_INET, text, &ipv4) != 1)
		return rscope_refuse(EINVAL, "'%.64s' is not an IP address; give it in numbers",
				     text);
	rscope_addr_set_ipv4(address, ipv4);
	return 0;
}

static int name_the_member(__u32 index, int err)
{
	char cause[512];

	snprintf(cause, sizeof(cause), "%s", rscope_last_error());
	return rscope_refuse(err, "member %u: %s", index, cause);
}

static int read_member(const struct rscope_multicast_group *group, __u32 index,
		       const struct rscope_member_description *description,
		       struct rscope_member *member)
{
	const struct rscope_group_plan *plan = &group->plan;
	int err = rscope_decode_member(description, member);

	if (err)
		return err;
	if (rscope_addr_is_ipv4(&member->end.address) != rscope_addr_is_ipv4(&group->port.address))
		return rscope_refuse(EINVAL, "its GID and the sender's are of different IP "
					     "versions; choose another gid_index");
	for (__u32 i = 0; i < plan->member_count; i++)
		if (i != index && plan->members[i].qpn == member->end.qpn &&
		    rscope_addr_equal(&plan->members[i].address, &member->end.address))
			return rscope_refuse(EINVAL,
					     "it is the same QP as member %u; leave one out", i);
	return 0;
}

static struct rscope_member_plan plan_of(const struct rscope_member *member)
{
	return (struct rscope_member_plan){ .address = member->end.address,
					    .qpn = member->end.qpn,
					    .psn = member->psn,
					    .rkey = member->rkey,
					    .base = member->base };
}

static int add_member(struct rscope_multicast_group *group,
		      const struct rscope_member_description *description, const char *via)
{
	struct rscope_group_plan *plan = &group->plan;
	struct rscope_member_plan *added = &plan->members[plan->member_count];
	struct rscope_member member;
	int err = read_member(group, plan->member_count, description, &member);

	if (err)
		return err;
	*added = plan_of(&member);
	plan->member_count++;
	if (member.length < plan->length)
		plan->length = member.length;
	if (member.mtu < group->port.mtu)
		group->port.mtu = member.mtu;
	return parse_address(via, &added->via);
}

int rscope_replan_member(struct rscope_multicast_group *group, __u32 index,
			 const struct rscope_member_description *description)
{
	struct rscope_member member;
	int err = read_member(group, index, description, &member);

	if (err)
		return name_the_member(index, err);
	if (member.length < group->plan.length || member.mtu < group->port.mtu)
		return rscope_refuse(
			EINVAL,
			"the new member's buffer or MTU is too small; the group has %llu bytes and an MTU of %u",
			group->plan.length, 128U << group->port.mtu);
	group->plan.members[index] = plan_of(&member);
	return 0;
}

int rscope_plan_group(struct rscope_multicast_group *group, const struct rscope_group_attr *attr)
{
	struct rscope_group_plan *plan = &group->plan;
	int err;

	group->port = (struct rscope_port){ attr->port_num, attr->gid_index, .mtu = attr->mtu };
	plan->psn = arc4random() & RSCOPE_24_BITS;
	plan->ack_timeout = attr->ack_timeout ?: DEFAULT_ACK_TIMEOUT;
	plan->flags = attr->flags & RSCOPE_GROUP_EVICT ? RSCOPE_PLAN_EVICTS : 0;
	plan->length = UINT64_MAX;

	err = check(attr, plan->ack_timeout);
	err = err ?: take_priority(attr, &group->port.priority);
	err = err ?: parse_address(attr->address, &plan->address);
	err = err ?: parse_address(attr->replicator, &plan->replicator);
	err = err ?: rscope_survey_port(attr->pd->context, &group->port);
	for (__u32 i = 0; !err && i < attr->member_count; i++) {
		err = add_member(group, &attr->members[i], attr->via ? attr->via[i] : NULL);
		if (err)
			name_the_member(i, err);
	}
	return err;
}
