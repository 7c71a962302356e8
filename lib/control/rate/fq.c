// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/rate/fq.h"

#include <fcntl.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/nl_query.h"
#include "net/qdisc.h"
#include "net/tc.h"
#include "proto/agent.h"
#include "util/text.h"

/* "7d5c:" in tc's words. It tells our fq from anybody else's. */
#define OUR_HANDLE 0x7d5c0000U
#define LIMIT 1000000
#define FLOW_LIMIT 250000

/* A qdisc that was set by hand is kept here. The kernel makes its default again by itself. */
static struct rscope_text record_path(unsigned int ifindex)
{
	struct stat network = { 0 };
	struct rscope_text path;

	stat("/proc/thread-self/ns/net", &network);
	snprintf(path.s, sizeof(path.s), RSCOPE_AGENT_FOLDER "/qdisc.%lu.%u",
		 (unsigned long)network.st_ino, ifindex);
	return path;
}

static int keep_record(unsigned int ifindex, const struct rscope_root_qdisc *root)
{
	int fd, err;

	unlink(record_path(ifindex).s);
	if (!root->handle)
		return 0;
	mkdir(RSCOPE_AGENT_FOLDER, 0755);
	fd = open(record_path(ifindex).s, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	err = write(fd, root, sizeof(*root)) == sizeof(*root) ? 0 : -ENOSPC;
	close(fd);
	return err;
}

static bool read_record(unsigned int ifindex, struct rscope_root_qdisc *root)
{
	int fd = open(record_path(ifindex).s, O_RDONLY | O_CLOEXEC);
	bool whole = fd >= 0 && read(fd, root, sizeof(*root)) == sizeof(*root);

	if (fd >= 0)
		close(fd);
	return whole && root->option_bytes <= sizeof(root->options) &&
	       memchr(root->kind, '\0', sizeof(root->kind));
}

static struct nlmsghdr *begin(struct rscope_nl_request *request, unsigned int ifindex,
			      const char *kind, uint32_t handle)
{
	struct nlmsghdr *message = kind ? rscope_nl_begin(request, RTM_NEWQDISC,
							  NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE)
					: rscope_nl_begin(request, RTM_DELQDISC, NLM_F_ACK);
	struct tcmsg *header = mnl_nlmsg_put_extra_header(message, sizeof(*header));

	header->tcm_ifindex = (int)ifindex;
	header->tcm_parent = TC_H_ROOT;
	header->tcm_handle = handle;
	if (kind)
		mnl_attr_put_strz(message, TCA_KIND, kind);
	return message;
}

static int put_fq(unsigned int ifindex)
{
	struct rscope_nl_request request;
	struct nlmsghdr *message = begin(&request, ifindex, "fq", OUR_HANDLE);
	struct nlattr *options = mnl_attr_nest_start(message, TCA_OPTIONS);

	mnl_attr_put_u32(message, TCA_FQ_PLIMIT, LIMIT);
	mnl_attr_put_u32(message, TCA_FQ_FLOW_PLIMIT, FLOW_LIMIT);
	mnl_attr_nest_end(message, options);
	return rscope_nl_query(NETLINK_ROUTE, message, NULL, NULL);
}

/* The others have classes, or shape traffic in a way that somebody is relying on. */
static bool can_be_put_back(const struct rscope_root_qdisc *root)
{
	static const char *const plain[] = { "pfifo", "bfifo",	  "pfifo_fast",
					     "codel", "fq_codel", "fq" };

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(plain); i++)
		if (!strcmp(root->kind, plain[i]))
			return root->option_bytes <= sizeof(root->options);
	return !root->handle;
}

static int replace(unsigned int ifindex, const char *name, struct rscope_error *error)
{
	struct rscope_egress egress;
	int err = rscope_inspect_egress(ifindex, &egress);

	if (!err && egress.root.handle != OUR_HANDLE) {
		if (!rscope_egress_fault(&egress))
			return -EALREADY;
		if (!can_be_put_back(&egress.root))
			return rscope_fail(
				error, EBUSY,
				"%s keeps its %s qdisc, which rdmascope could not put back; to give it up: " RSCOPE_FQ_COMMAND,
				name, egress.root.kind, name);
		err = keep_record(ifindex, &egress.root);
		if (err)
			return rscope_fail(
				error, -err,
				"%s keeps its qdisc, since that cannot be noted in %s (%s)", name,
				RSCOPE_AGENT_FOLDER, strerror(-err));
	}
	err = err ?: put_fq(ifindex);
	if (err == -ENOENT)
		return rscope_fail(error, ENOENT,
				   "cannot put fq on %s: this kernel needs the sch_fq module",
				   name);
	return err ? rscope_fail(error, -err, "cannot put fq on %s: %s", name, strerror(-err)) : 0;
}

int rscope_fq_install(unsigned int ifindex, const char *name, struct rscope_error *error)
{
	int claim = rscope_tc_hold("qdisc", ifindex), err;

	if (claim < 0)
		return -EALREADY;
	err = replace(ifindex, name, error);
	if (err)
		close(claim);
	return err ?: claim;
}

static int put_back(unsigned int ifindex)
{
	struct rscope_nl_request request;
	struct rscope_root_qdisc root;
	struct nlmsghdr *message;

	if (!read_record(ifindex, &root))
		return rscope_nl_query(NETLINK_ROUTE, begin(&request, ifindex, NULL, OUR_HANDLE),
				       NULL, NULL);
	message = begin(&request, ifindex, root.kind, root.handle);
	if (root.option_bytes)
		mnl_attr_put(message, TCA_OPTIONS, root.option_bytes, root.options);
	return rscope_nl_query(NETLINK_ROUTE, message, NULL, NULL);
}

int rscope_fq_restore(unsigned int ifindex)
{
	int claim = rscope_tc_hold("qdisc", ifindex), err;
	struct rscope_egress egress;
	bool ours;

	if (claim < 0)
		return 0;
	err = rscope_inspect_egress(ifindex, &egress);
	ours = !err && egress.root.handle == OUR_HANDLE;
	if (ours)
		err = put_back(ifindex);
	if (!err)
		unlink(record_path(ifindex).s);
	close(claim);
	return err ?: ours;
}
