// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/live/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/tc.h"

struct attachment {
	struct rscope_tc_hooks tc;
	int xdp_link;
	int promiscuity; /* a packet socket, whose membership goes when it closes */
	bool behind;	 /* a tcx program is ahead, and that has been said */
	bool refused;
	bool wanted;
};

struct rscope_hooks {
	struct rscope_kernel *kernel;
	struct rscope_snapshot *snapshot;
	struct rscope_tc_programs programs;
	RSCOPE_LIST(struct attachment) attachments;
	bool xdp;
	bool promiscuous;
	bool started; /* after that, changes are news */
};

static int check_interface(const char *name, struct rscope_error *error)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { 0 };
	bool found;

	if (fd < 0)
		return rscope_fail(error, errno, "cannot look at interfaces: %m");
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	found = strlen(name) < IFNAMSIZ && !ioctl(fd, SIOCGIFHWADDR, &request);
	close(fd);
	if (!found)
		return rscope_fail(
			error, ENODEV,
			"no such interface: %s; 'ip link' lists them, and 'rdma link' shows the one behind an RDMA device",
			name);
	if (request.ifr_hwaddr.sa_family != ARPHRD_ETHER &&
	    request.ifr_hwaddr.sa_family != ARPHRD_LOOPBACK)
		return rscope_fail(
			error, EINVAL,
			"%s is not an Ethernet interface; pipe it in instead: tcpdump -i %s -w - | rdmascope read -",
			name, name);
	return 0;
}

int rscope_hooks_check(const struct rscope_hook_options *options, struct rscope_error *error)
{
	for (size_t i = 0; i < options->interface_count; i++) {
		int err = check_interface(options->interfaces[i], error);

		if (err && !(err == -ENODEV && options->patient))
			return err;
	}
	return 0;
}

static int explain_tc(int err, const char *name, struct rscope_error *error)
{
	if (err == -EBUSY)
		return rscope_fail(
			error, EBUSY,
			"%s has an 'ingress' qdisc, which leaves no room for an egress hook; move its filters to a clsact qdisc",
			name);
	if (err == -EOPNOTSUPP)
		return rscope_fail(
			error, EOPNOTSUPP,
			"%s takes no tc filter of its own, as when it shares a block; pipe it in instead: tcpdump -i %s -w - | rdmascope read -",
			name, name);
	if (err == -ERANGE)
		return rscope_fail(error, ERANGE,
				   "%s has as many tcx programs as the kernel allows; remove one",
				   name);
	if (err == -EPERM)
		return rscope_fail(error, EPERM,
				   "no permission to attach to %s; run as root (with sudo)", name);
	return rscope_fail(
		error, -err,
		"cannot attach to %s at tc (%s); the kernel needs the sch_ingress and cls_bpf modules",
		name, strerror(-err));
}

/* A link goes with its process, and never replaces a program that is there. */
static int try_xdp(const struct rscope_hooks *hooks, int ifindex, const char *name)
{
	int link = bpf_link_create(rscope_kernel_program_fd(hooks->kernel, RSCOPE_PROGRAM_XDP),
				   ifindex, BPF_XDP, NULL);

	if (link == -EBUSY || link == -EEXIST)
		rscope_snapshot_warn(hooks->snapshot,
				     "%s has an XDP program already; using tc for ingress", name);
	else if (link < 0 && link != -EPERM)
		rscope_snapshot_warn(hooks->snapshot, "%s refuses XDP (%s); using tc for ingress",
				     name, strerror(-link));
	return link;
}

static int make_promiscuous(struct attachment *attachment, const char *name,
			    struct rscope_error *error)
{
	struct packet_mreq request = { .mr_ifindex = attachment->tc.ifindex,
				       .mr_type = PACKET_MR_PROMISC };

	attachment->promiscuity = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	if (attachment->promiscuity < 0 ||
	    setsockopt(attachment->promiscuity, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request,
		       sizeof(request)))
		return rscope_fail(error, errno,
				   "cannot make %s promiscuous (%m); that needs CAP_NET_RAW", name);
	return 0;
}

static struct attachment unattached(int ifindex)
{
	return (struct attachment){ .tc = rscope_tc_unattached(ifindex),
				    .xdp_link = -1,
				    .promiscuity = -1 };
}

static void detach(struct attachment *attachment)
{
	if (attachment->xdp_link >= 0)
		close(attachment->xdp_link);
	if (attachment->promiscuity >= 0)
		close(attachment->promiscuity);
	rscope_tc_detach(&attachment->tc);
	*attachment = unattached(attachment->tc.ifindex);
}

/* Returns false if somebody has removed the hooks. */
static bool keep_in_front(struct rscope_hooks *hooks, struct attachment *attachment,
			  const char *name)
{
	enum rscope_tc_standing standing =
		rscope_tc_keep_in_front(&attachment->tc, &hooks->programs);

	if (standing == RSCOPE_TC_BACK_IN_FRONT)
		rscope_snapshot_warn(
			hooks->snapshot,
			"%s had a tcx program put ahead of ours, so some packets may have gone uncounted; ours are in front again",
			name);
	if (standing == RSCOPE_TC_BEHIND && !attachment->behind)
		rscope_snapshot_warn(
			hooks->snapshot,
			"%s has tcx programs that run before ours, and packets that they give a verdict on are not counted; " RSCOPE_TC_BEHIND_REMEDY,
			name);
	attachment->behind = standing == RSCOPE_TC_BEHIND;
	return standing != RSCOPE_TC_REMOVED;
}

static int attach(struct rscope_hooks *hooks, struct attachment *attachment, const char *name,
		  struct rscope_error *error)
{
	int err = check_interface(name, error);

	if (err)
		return err;
	if (hooks->xdp)
		attachment->xdp_link = try_xdp(hooks, attachment->tc.ifindex, name);
	err = rscope_tc_attach(&attachment->tc, &hooks->programs, attachment->xdp_link < 0);
	if (err)
		return explain_tc(err, name, error);
	keep_in_front(hooks, attachment, name);
	if (rscope_tc_filters_are_preceded(&attachment->tc.filters))
		rscope_snapshot_warn(
			hooks->snapshot,
			"%s has tc filters that run before ours, and packets that they give a verdict on are not counted; move them to a priority above %d",
			name, RSCOPE_TC_LAST_PRIORITY);
	err = hooks->promiscuous ? make_promiscuous(attachment, name, error) : 0;
	if (err)
		return err;
	rscope_snapshot_name_interface(hooks->snapshot, attachment->tc.ifindex, name,
				       attachment->xdp_link < 0 ? "tc" : "xdp");
	if (hooks->started)
		rscope_snapshot_warn(hooks->snapshot, "%s is watched from now on", name);
	return 0;
}

static struct attachment *find(const struct rscope_hooks *hooks, int ifindex)
{
	for (size_t i = 0; i < hooks->attachments.count; i++)
		if (hooks->attachments.items[i].tc.ifindex == ifindex)
			return &hooks->attachments.items[i];
	return NULL;
}

static int want(struct rscope_hooks *hooks, const char *name, struct rscope_error *error)
{
	int ifindex = (int)if_nametoindex(name), err;
	struct attachment *attachment = find(hooks, ifindex);

	if (!ifindex) {
		if (!hooks->started)
			rscope_snapshot_warn(hooks->snapshot, "%s is not there; waiting for it",
					     name);
		return 0;
	}
	if (!attachment) {
		attachment = rscope_list_add(&hooks->attachments);
		if (!attachment)
			return rscope_out_of_memory(error);
		*attachment = unattached(ifindex);
	} else if (!keep_in_front(hooks, attachment, name)) {
		rscope_snapshot_warn(
			hooks->snapshot,
			"%s has had our tc hooks removed, so some packets went uncounted", name);
		detach(attachment);
	} else {
		attachment->wanted = true;
		return 0;
	}
	err = attach(hooks, attachment, name, error);
	if (err)
		detach(attachment);
	attachment->refused = err;
	attachment->wanted = true;
	return err;
}

static void drop_unwanted(struct rscope_hooks *hooks)
{
	size_t kept = 0;

	for (size_t i = 0; i < hooks->attachments.count; i++) {
		struct attachment *attachment = &hooks->attachments.items[i];
		int ifindex = attachment->tc.ifindex;
		char name[IF_NAMESIZE];

		if (attachment->wanted) {
			attachment->wanted = false;
			hooks->attachments.items[kept++] = *attachment;
			continue;
		}
		if (!attachment->refused)
			rscope_snapshot_warn(
				hooks->snapshot,
				if_indextoname(ifindex, name)
					? "%s is no longer watched"
					: "%s has gone; it will be watched if it comes back",
				rscope_interface_text(hooks->snapshot, ifindex).s);
		detach(attachment);
		rscope_snapshot_forget_interface(hooks->snapshot, ifindex);
	}
	hooks->attachments.count = kept;
}

int rscope_hooks_follow(struct rscope_hooks *hooks, const char *const *names, size_t count,
			struct rscope_error *error)
{
	struct rscope_error later;
	int err = 0;

	for (size_t i = 0; i < count; i++) {
		int failure = want(hooks, names[i], err ? &later : error);

		if (err && failure)
			rscope_snapshot_warn(hooks->snapshot, "%s", later.text);
		err = err ?: failure;
	}
	drop_unwanted(hooks);
	hooks->started = true;
	return err;
}

bool rscope_hooks_are_on(const struct rscope_hooks *hooks, const char *name)
{
	const struct attachment *attachment = hooks ? find(hooks, (int)if_nametoindex(name)) : NULL;

	return attachment && !attachment->refused;
}

int rscope_hooks_new(const struct rscope_hook_options *options, struct rscope_kernel *kernel,
		     struct rscope_snapshot *snapshot, struct rscope_hooks **made,
		     struct rscope_error *error)
{
	struct rscope_hooks *hooks = malloc(sizeof(*hooks));
	int err;

	if (!hooks)
		return rscope_out_of_memory(error);
	*hooks = (struct rscope_hooks){ .kernel = kernel,
					.snapshot = snapshot,
					.xdp = options->xdp,
					.promiscuous = options->promiscuous };
	if (options->clsact)
		rscope_tc_keep_to_filters();
	err = rscope_tc_claim_programs(&hooks->programs, RSCOPE_TC_OBSERVER,
				       rscope_kernel_program_fd(kernel, RSCOPE_PROGRAM_TC_INGRESS),
				       rscope_kernel_program_fd(kernel, RSCOPE_PROGRAM_TC_EGRESS));
	if (err) {
		free(hooks);
		return rscope_fail(error, -err, "cannot make a Unix socket: %s", strerror(-err));
	}
	*made = hooks;
	return 0;
}

void rscope_hooks_free(struct rscope_hooks *hooks)
{
	if (!hooks)
		return;
	for (size_t i = 0; i < hooks->attachments.count; i++)
		detach(&hooks->attachments.items[i]);
	rscope_tc_release_programs(&hooks->programs);
	free(hooks->attachments.items);
	free(hooks);
}
