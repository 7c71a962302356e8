// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/enrolled.h"

#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/stat.h>

#include "control/socket/access.h"
#include "host/owners/process.h"
#include "host/owners/rdma_netlink.h"
#include "host/ports/gids.h"
#include "util/sysfs.h"

static int find_owner(const struct rscope_enrolment *claim, struct rscope_listed_qp *listed,
		      struct rscope_owner *owner)
{
	int err = rscope_find_qp(claim->device, claim->port, claim->qpn, listed);

	*owner = (struct rscope_owner){ 0 };
	if (!err && listed->thread)
		rscope_describe_process(listed->thread, owner);
	return err;
}

/* A connection can outlive the process that made it, whose number then goes to another. */
static bool is_another_users(uint32_t pid, uid_t uid)
{
	struct stat status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u", pid);
	return !rscope_is_operator(uid) && !stat(path, &status) && status.st_uid != uid;
}

/* The address is the device's own, so that a QP's number cannot be claimed on another device. */
static int find_address(struct rscope_enrolled *qp, const char *device, struct rscope_error *error)
{
	const struct rscope_enrolment *claim = &qp->claim;
	int port = rscope_sysfs_open(AT_FDCWD, "/sys/class/infiniband/%s/ports/%u", device,
				     claim->port);
	struct rscope_gid gid;
	bool found = rscope_read_gid(port, claim->gid_index, &gid);

	rscope_sysfs_close(port);
	if (!found || strcmp(gid.type, "RoCE v2") != 0)
		return rscope_fail(
			error, EOPNOTSUPP,
			"GID %u of %s is not a RoCEv2 address; 'rdmascope doctor' lists them",
			claim->gid_index, device);
	qp->key = (struct rscope_key){ .src = claim->peer, .dst = gid.address, .id = claim->qpn };
	qp->ifindex = if_nametoindex(gid.netdev);
	memcpy(qp->netdev, gid.netdev, sizeof(qp->netdev));
	return 0;
}

int rscope_verify_owner(struct rscope_enrolled *qp, uint32_t pid, struct rscope_error *error)
{
	struct rscope_enrolment *claim = &qp->claim;
	struct rscope_listed_qp listed;

	claim->device[sizeof(claim->device) - 1] = '\0';
	rscope_defuse(claim->device);
	if (find_owner(claim, &listed, &qp->owner) || !pid || qp->owner.pid != pid ||
	    is_another_users(pid, qp->uid))
		return rscope_fail(
			error, EPERM,
			"the kernel does not list QP %u of %s as this process's; use a QP that it made, in a thread that is still running",
			claim->qpn, claim->device);
	if (strcmp(listed.type, "RC") != 0)
		return rscope_fail(error, EINVAL, "QP %u of %s is not an RC QP; use IBV_QPT_RC",
				   claim->qpn, claim->device);
	qp->remote_qpn = listed.remote_qpn;
	return find_address(qp, listed.device, error);
}

int rscope_verify_enrolment(struct rscope_enrolled *qp, uint32_t pid, struct rscope_error *error)
{
	const struct rscope_enrolment *claim = &qp->claim;
	int err = rscope_verify_owner(qp, pid, error);

	if (!err && (!qp->remote_qpn || rscope_addr_is_unspecified(&claim->peer) ||
		     rscope_addr_is_multicast(&claim->peer)))
		return rscope_fail(error, EINVAL,
				   "QP %u of %s is not connected; bring it to RTR first",
				   claim->qpn, claim->device);
	return err;
}

bool rscope_enrolment_holds(const struct rscope_enrolled *qp)
{
	struct rscope_listed_qp listed;
	struct rscope_owner owner;
	int err = find_owner(&qp->claim, &listed, &owner);

	/* A thread that has ended leaves its QPs with no owner to be seen. */
	return err ? err != -ENOENT : !owner.pid || owner.pid == qp->owner.pid;
}
