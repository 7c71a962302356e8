// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/tc_query.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <string.h>

#define PROGRAM_PREFIX "rdmascope_"
#define DUMP_BYTES 32768

struct query {
	struct rscope_tc_state *state;
	unsigned int ifindex;
	bool egress;
};

static const struct nlattr *find_attribute(const void *payload, size_t payload_size, uint16_t type)
{
	const struct nlattr *attr;

	mnl_attr_for_each_payload(payload, payload_size)
	{
		if (mnl_attr_get_type(attr) == type)
			return attr;
	}
	return NULL;
}

static const struct nlattr *tc_attribute(const struct nlmsghdr *message, uint16_t type)
{
	return find_attribute(mnl_nlmsg_get_payload_offset(message, sizeof(struct tcmsg)),
			      mnl_nlmsg_get_payload_len(message) - sizeof(struct tcmsg), type);
}

static bool is_kind(const struct nlmsghdr *message, const char *kind)
{
	const struct nlattr *attr = tc_attribute(message, TCA_KIND);

	return attr && !strcmp(mnl_attr_get_str(attr), kind);
}

static int note_qdisc(const struct nlmsghdr *message, void *context)
{
	const struct tcmsg *tc = mnl_nlmsg_get_payload(message);
	struct query *query = context;

	if (tc->tcm_ifindex == (int)query->ifindex && tc->tcm_parent == TC_H_CLSACT)
		query->state->qdisc =
			is_kind(message, "clsact") ? RSCOPE_QDISC_CLSACT : RSCOPE_QDISC_INGRESS;
	return MNL_CB_OK;
}

static bool is_ours(const struct nlmsghdr *message)
{
	const struct nlattr *options = tc_attribute(message, TCA_OPTIONS), *name;

	if (!options || !is_kind(message, "bpf"))
		return false;
	name = find_attribute(mnl_attr_get_payload(options), mnl_attr_get_payload_len(options),
			      TCA_BPF_NAME);
	return name && !strncmp(mnl_attr_get_str(name), PROGRAM_PREFIX, strlen(PROGRAM_PREFIX));
}

static int note_filter(const struct nlmsghdr *message, void *context)
{
	const struct tcmsg *tc = mnl_nlmsg_get_payload(message);
	struct query *query = context;
	struct rscope_tc_filter *filter = rscope_list_add(&query->state->filters);

	if (!filter)
		return MNL_CB_ERROR;
	*filter = (struct rscope_tc_filter){
		.handle = tc->tcm_handle,
		.priority = TC_H_MAJ(tc->tcm_info) >> 16,
		.egress = query->egress,
		.ours = is_ours(message),
	};
	return MNL_CB_OK;
}

static int dump(struct mnl_socket *socket, uint16_t type, uint32_t parent, mnl_cb_t note,
		struct query *query)
{
	_Alignas(struct nlmsghdr) char buffer[DUMP_BYTES];
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct tcmsg *tc = mnl_nlmsg_put_extra_header(request, sizeof(*tc));
	ssize_t result;

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	tc->tcm_ifindex = (int)query->ifindex;
	tc->tcm_parent = parent;
	result = mnl_socket_sendto(socket, request, request->nlmsg_len);
	while (result > 0) {
		result = mnl_socket_recvfrom(socket, buffer, sizeof(buffer));
		if (result > 0)
			result = mnl_cb_run(buffer, result, 0, 0, note, query);
	}
	return result ? -errno : 0;
}

int rscope_tc_query(unsigned int ifindex, struct rscope_tc_state *state)
{
	struct mnl_socket *socket = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
	struct query query = { state, ifindex, false };
	int err;

	*state = (struct rscope_tc_state){ 0 };
	if (!socket)
		return -errno;
	err = dump(socket, RTM_GETQDISC, 0, note_qdisc, &query);
	if (!err && state->qdisc == RSCOPE_QDISC_CLSACT) {
		err = dump(socket, RTM_GETTFILTER, TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_INGRESS),
			   note_filter, &query);
		query.egress = true;
		err = err
			      ?: dump(socket, RTM_GETTFILTER,
				      TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_EGRESS), note_filter, &query);
	}
	mnl_socket_close(socket);
	return err;
}
