// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A call of a verb fails, so a job never gets as far as sending. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "findings/registry.h"
#include "findings/verbs/attempts.h"

#define GID_SETTINGS "(NCCL_IB_GID_INDEX, UCX_IB_GID_INDEX, perftest -x)"
#define CHOOSE_A_GID                                                                         \
	"Give the application the index of the RoCE v2 GID that has this host's address on " \
	"the peer's network " GID_SETTINGS ". 'rdmascope doctor --peer ADDR' names it."

static const char *const remedies[RSCOPE_VERB_CAUSES] = {
	[RSCOPE_CAUSE_MEMLOCK] =
		"Raise the limit where the job starts: 'ulimit -l unlimited', 'memlock' in /etc/security/limits.conf, LimitMEMLOCK=infinity in the unit of slurmd or of the container runtime, or 'docker run --ulimit memlock=-1'.",
	[RSCOPE_CAUSE_BAD_ADDRESS] =
		"Check the buffer's address and length, and that its pages allow the access that was asked for. For GPU memory, load the peer-memory module (nvidia_peermem), or register it as a dma-buf.",
	[RSCOPE_CAUSE_EMPTY_GID] =
		CHOOSE_A_GID " Indexes differ between hosts, and move when addresses change.",
	[RSCOPE_CAUSE_NO_NEIGHBOUR] =
		"Check that the peer, or the router on the way, is up and answers 'ping' from this port's address, and that both are on the same VLAN. 'rdmascope doctor --peer ADDR' shows the route.",
	[RSCOPE_CAUSE_NO_ROUTE] =
		"Add a route to the peer through this port's interface, or use the peer's address on the RDMA network. 'rdmascope doctor --peer ADDR' shows the route.",
	[RSCOPE_CAUSE_GID_MISMATCH] = CHOOSE_A_GID,
	[RSCOPE_CAUSE_BAD_MASK] =
		"This is a fault in the program. ibv_modify_qp(3) lists the attributes that each change of state needs.",
};

static const struct rscope_gid *gid_at(const struct rscope_port *port, uint32_t index)
{
	for (size_t i = 0; port && i < port->gids.count; i++)
		if (port->gids.items[i].index == index)
			return &port->gids.items[i];
	return NULL;
}

static void say_routable_gid(struct rscope_finding *finding, const struct rscope_port *port,
			     const struct rscope_addr *peer)
{
	for (size_t i = 0; port && i < port->gids.count; i++) {
		const struct rscope_gid *gid = &port->gids.items[i];

		if (rscope_is_routable(gid) &&
		    (rscope_addr_is_link_local(peer) || rscope_addr_is_unspecified(peer) ||
		     rscope_addr_is_ipv4(&gid->address) == rscope_addr_is_ipv4(peer))) {
			rscope_say(finding, " Index %u has the routable %s.", gid->index,
				   rscope_addr_text(&gid->address).s);
			return;
		}
	}
}

static void explain_memlock(struct rscope_finding *finding, const struct rscope_failed_verb *verb)
{
	rscope_cite(finding, "asked_bytes", verb->asked_bytes);
	rscope_cite(finding, "pinned_bytes", verb->pinned_bytes);
	rscope_cite(finding, "limit_bytes", verb->limit_bytes);
	rscope_say(finding,
		   " It asked to pin %" PRIu64 " KiB, on top of %" PRIu64
		   ", and its memlock limit ('ulimit -l') is %" PRIu64 " KiB.",
		   (verb->asked_bytes + 1023) / 1024, verb->pinned_bytes / 1024,
		   verb->limit_bytes / 1024);
}

static void explain_path(struct rscope_finding *finding, const struct rscope_failed_verb *verb,
			 const struct rscope_port *port)
{
	const struct rscope_gid *gid = verb->has_gid_index ? gid_at(port, verb->gid_index) : NULL;
	const struct rscope_addr *peer = &verb->attempts.peer.address;

	if (verb->has_gid_index)
		rscope_cite(finding, "gid_index", verb->gid_index);
	if (verb->cause == RSCOPE_CAUSE_EMPTY_GID)
		rscope_say(finding, " GID index %u is empty.", verb->gid_index);
	else if (verb->cause == RSCOPE_CAUSE_NO_NEIGHBOUR)
		rscope_say(finding, " No neighbour answered for that address.");
	else if (verb->cause == RSCOPE_CAUSE_NO_ROUTE)
		rscope_say(finding, " No route leads there from this port.");
	else
		rscope_say(finding, " The GID that it chose cannot reach that address.");
	if (gid && rscope_addr_is_link_local(&gid->address)) {
		rscope_say(finding, " GID index %u is the link-local %s, which is not routed.",
			   gid->index, rscope_addr_text(&gid->address).s);
		rscope_advise(finding, CHOOSE_A_GID);
	} else if (gid) {
		rscope_say(finding, " GID index %u is %s.", gid->index,
			   rscope_addr_text(&gid->address).s);
	}
	if (verb->cause == RSCOPE_CAUSE_EMPTY_GID || verb->cause == RSCOPE_CAUSE_GID_MISMATCH ||
	    (gid && !rscope_is_routable(gid)))
		say_routable_gid(finding, port, peer);
}

/* Libraries learn what a device can do by calls that fail, though not by these. */
static enum rscope_severity severity_without_cause(const struct rscope_failed_verb *verb)
{
	if (!strcmp(verb->verb, "ibv_modify_qp") && verb->error != EOPNOTSUPP)
		return RSCOPE_ERROR;
	return verb->error == ENOMEM ? RSCOPE_WARNING : RSCOPE_INFO;
}

static void explain_verb(struct rscope_finding *finding, const struct rscope_host *host,
			 const struct rscope_failed_verb *verb)
{
	const struct rscope_attempts *attempts = &verb->attempts;
	struct rscope_text peer = rscope_qp_peer_text(&attempts->peer);

	rscope_cite(finding, "errno", verb->error);
	rscope_say(finding, "%s failed with %s for %s%s%s.", verb->verb,
		   strerrorname_np((int)verb->error) ?: "an unknown error",
		   rscope_caller_text(attempts).s, *peer.s ? ", towards " : "", peer.s);
	rscope_advise(finding, remedies[verb->cause]);
	switch (verb->cause) {
	case RSCOPE_CAUSE_UNKNOWN:
		finding->severity = severity_without_cause(verb);
		if (finding->severity == RSCOPE_INFO)
			rscope_say(
				finding,
				" Libraries also make such calls to learn what the device can do.");
		break;
	case RSCOPE_CAUSE_MEMLOCK:
		explain_memlock(finding, verb);
		break;
	case RSCOPE_CAUSE_BAD_ADDRESS:
		rscope_say(finding, " The kernel could not pin the pages at that address.");
		break;
	case RSCOPE_CAUSE_BAD_MASK:
		rscope_say(finding, " Its attributes do not fit that change of state.");
		break;
	default:
		explain_path(finding, verb,
			     rscope_host_port(host, attempts->device, attempts->port));
	}
}

static int find_failed_verbs(struct rscope_snapshot *snapshot,
			     const struct rscope_finding_kind *kind)
{
	struct rscope_attempt_findings findings;

	rscope_attempt_findings_init(&findings, snapshot, kind);
	rscope_list_for_each(verb, &snapshot->host.failed_verbs) {
		struct rscope_finding *finding;
		struct rscope_text likeness;

		snprintf(likeness.s, sizeof(likeness.s), "%s %u %u", verb->verb, verb->error,
			 verb->cause);
		finding = rscope_add_attempts(&findings, &verb->attempts, likeness.s);
		if (finding)
			explain_verb(finding, &snapshot->host, verb);
	}
	return rscope_attempt_findings_finish(&findings);
}

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "verb-failed",
		.severity = RSCOPE_ERROR,
		.find = find_failed_verbs,
		.advice = { "If the job failed, compare what it asks for with the device's limits ('ibv_devinfo -v'), and look for the driver's reason in the kernel's log." },
	},
};

const struct rscope_finding_kinds rscope_failed_verb_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
