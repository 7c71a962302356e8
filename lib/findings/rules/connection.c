// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A connection cannot be made. */
#include <stdio.h>
#include <string.h>

#include "findings/registry.h"
#include "findings/verbs/attempts.h"
#include "findings/verbs/deaths.h"
#include "model/names.h"

/* A client that starts before its server tries again, and has this long to get through. */
#define RETRYING_NS (2 * RSCOPE_SECOND)

static const char *sidr_status_text(uint16_t status)
{
	static const char *const texts[] = {
		[1] = "nothing listens on that port",
		[2] = "the application refused",
		[3] = "no QP is available",
		[5] = "the version is not supported",
	};

	return (status < RSCOPE_ARRAY_SIZE(texts) ? texts[status] : NULL)
		       ?: "which is not standard";
}

static void explain_outcome(struct rscope_finding *finding, const struct rscope_setup_cases *setups)
{
	const struct rscope_handshake *handshake = &setups->first->handshake;

	if (handshake->state <= RSCOPE_REPLIED && handshake->patient_until_ns) {
		rscope_advise_otherwise(
			finding,
			"The network works. See why the application on the side that sent the MRA does not take up its connections: it may hang, or be swamped.");
		rscope_say(
			finding,
			": an MRA asked for more time, and there was still no answer %s after the request.",
			rscope_duration_text(
				rscope_elapsed(handshake->first_ns, handshake->patient_until_ns))
				.s);
	} else if (handshake->state == RSCOPE_HUNG_UP) {
		rscope_advise_otherwise(
			finding,
			"The peer is reachable. Check that what listens on that port speaks iWARP, with the same MPA revision, and read its log.");
		rscope_say(finding,
			   ": the peer closed the TCP connection in place of an MPA reply.");
	} else if (handshake->state == RSCOPE_REQUESTED) {
		rscope_say(finding, ": %s got no answer.", PLURAL(setups->requests, "request"));
	} else if (handshake->purpose == RSCOPE_RESOLVING) {
		rscope_cite(finding, "reason", handshake->reason);
		rscope_say(finding, ": the peer sent a SIDR_REP with status %u, %s.",
			   handshake->reason, sidr_status_text(handshake->reason));
	} else if (handshake->state == RSCOPE_REPLIED) {
		rscope_say(finding, ": the reply was sent %s and never confirmed.",
			   PLURAL(handshake->replies, "time"));
	} else if (handshake->protocol == RSCOPE_IWARP) {
		rscope_say(finding,
			   ": the MPA reply has the reject bit, so the application refused.");
	} else {
		rscope_cite(finding, "reason", handshake->reason);
		rscope_say(finding, ": the %s sent a CM REJ with reason %u, %s.",
			   handshake->state == RSCOPE_REJECTED ? "peer" : "requester itself",
			   handshake->reason, rscope_reject_reason(handshake->reason));
	}
}

static void say_attempts(struct rscope_finding *finding, const struct rscope_setup_cases *setups)
{
	bool is_lookup = setups->first->handshake.purpose == RSCOPE_RESOLVING;

	rscope_say(finding, "%s",
		   PLURAL(setups->count, is_lookup ? "datagram service lookup" : "connection"));
}

static void say_qp(struct rscope_finding *finding, const struct rscope_setup_cases *setups)
{
	if (setups->count == 1 && setups->first->handshake.qpn)
		rscope_say(finding, " of QP %u", setups->first->handshake.qpn);
}

static bool was_rejected(const struct rscope_failed_setup *setup)
{
	return rscope_setup_outcome(setup) == RSCOPE_SETUP_REJECTED;
}

static bool is_unfinished(const struct rscope_failed_setup *setup)
{
	return rscope_setup_outcome(setup) == RSCOPE_SETUP_UNFINISHED;
}

static void explain_failure(struct rscope_finding *finding, const struct rscope_setup_cases *setups)
{
	say_attempts(finding, setups);
	say_qp(finding, setups);
	if (setups->first->handshake.port)
		rscope_say(finding, " to port %u", setups->first->handshake.port);
	rscope_say(finding, " failed");
	explain_outcome(finding, setups);
}

static bool is_from_link_local(const struct rscope_failed_setup *setup)
{
	return is_unfinished(setup) && !setup->handshake.replies &&
	       !setup->handshake.patient_until_ns && setup->handshake.protocol == RSCOPE_ROCE_V2 &&
	       rscope_addr_is_link_local(&setup->src);
}

static void explain_link_local_setups(struct rscope_finding *finding,
				      const struct rscope_setup_cases *setups)
{
	say_attempts(finding, setups);
	rscope_say(finding, " from the link-local GID %s", finding->src.s);
	say_qp(finding, setups);
	rscope_say(finding, " failed");
	explain_outcome(finding, setups);
}

static uint64_t link_local_onset(const struct rscope_flow *flow,
				 const struct rscope_context *context)
{
	/* RoCEv1 is never routed, so there such a GID is normal. */
	if (flow->origin.protocol != RSCOPE_ROCE_V2 || !rscope_addr_is_link_local(&flow->src) ||
	    rscope_flow_count(flow, RSCOPE_RESPONSES))
		return 0;
	return rscope_silence_onset(flow, context);
}

static void explain_link_local(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	rscope_say(finding, "%s sent from the link-local GID %s got no answer.",
		   PLURAL(rscope_cite_count(finding, cases, RSCOPE_REQUESTS), "request"),
		   finding->src.s);
}

/* On its own link such a GID works, so until something fails this is only a warning. */
static struct rscope_qp_spell link_local_spell(const struct rscope_judged_qp *judged)
{
	const struct rscope_local_qp *qp = judged->qp;
	uint64_t began_ns = qp->times.rtr_ns ?: judged->snapshot->start_ns;

	if (!qp->path.source_port || !rscope_addr_is_link_local(&qp->path.source) ||
	    !rscope_peer_is_known(&qp->peer) || rscope_addr_is_link_local(&qp->peer.address) ||
	    qp->work.counts.completions || qp->work.counts.receives)
		return (struct rscope_qp_spell){ 0 };
	return (struct rscope_qp_spell){ began_ns, qp->gone_ns ?: judged->snapshot->now_ns,
					 !rscope_qp_is_troubled(qp) };
}

static void explain_link_local_qp(struct rscope_finding *finding,
				  const struct rscope_judged_qp *first)
{
	const struct rscope_qp_path *path = &first->qp->path;

	rscope_cite(finding, "gid_index", path->gid_index);
	rscope_say(finding,
		   "%s sends from GID index %u, the link-local %s. No router passes that on.",
		   rscope_qp_text(first->qp).s, path->gid_index, rscope_addr_text(&path->source).s);
}

static void explain_connect(struct rscope_finding *finding,
			    const struct rscope_failed_connect *failed)
{
	rscope_say(finding,
		   "The connection of %s to %s failed: ", rscope_caller_text(&failed->attempts).s,
		   rscope_qp_peer_text(&failed->attempts.peer).s);
	if (failed->outcome == RSCOPE_CONNECT_REJECTED && failed->reject_reason) {
		rscope_cite(finding, "reason", failed->reject_reason);
		rscope_say(finding, "it was rejected with reason %u, %s.", failed->reject_reason,
			   rscope_reject_reason(failed->reject_reason));
		return;
	}
	if (failed->outcome == RSCOPE_CONNECT_REJECTED)
		rscope_say(finding, "the peer refused it");
	else if (failed->outcome == RSCOPE_CONNECT_UNANSWERED)
		rscope_say(finding, "the request got no answer");
	else if (failed->outcome == RSCOPE_CONNECT_NO_ADDRESS)
		rscope_say(finding, "no route or neighbour was found for that address");
	else
		rscope_say(finding, "the RDMA CM could not set it up");
	if (failed->error) {
		rscope_cite(finding, "errno", failed->error);
		rscope_say(finding, " (%s)", strerror((int)failed->error));
	}
	rscope_say(finding, ".");
}

static bool is_given_up(const struct rscope_snapshot *snapshot,
			const struct rscope_failed_connect *failed)
{
	return failed->connected_ns < failed->attempts.last_ns &&
	       (snapshot->ended ||
		rscope_elapsed(failed->attempts.first_ns, snapshot->now_ns) >= RETRYING_NS);
}

static int find_connects(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind,
			 bool rejected)
{
	struct rscope_attempt_findings findings;

	rscope_attempt_findings_init(&findings, snapshot, kind);
	rscope_list_for_each(failed, &snapshot->host.failed_connects) {
		struct rscope_finding *finding;
		char likeness[2 * sizeof(struct rscope_text)];

		if ((failed->outcome == RSCOPE_CONNECT_REJECTED) != rejected ||
		    !is_given_up(snapshot, failed))
			continue;
		snprintf(likeness, sizeof(likeness), "%s %u %u",
			 rscope_qp_peer_text(&failed->attempts.peer).s, failed->outcome,
			 failed->reject_reason);
		finding = rscope_add_attempts(&findings, &failed->attempts, likeness);
		if (finding)
			explain_connect(finding, failed);
	}
	return rscope_attempt_findings_finish(&findings);
}

static int find_rejected(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind)
{
	return find_connects(snapshot, kind, true);
}

static int find_unfinished(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind)
{
	return find_connects(snapshot, kind, false);
}

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "connection-rejected",
		.severity = RSCOPE_ERROR,
		.setups = { was_rejected, explain_failure, RSCOPE_BY_OUTCOME },
		.find = find_rejected,
		.advice = { "The peer is reachable and said no. Check that its server is running on that port, and read its log." },
	},
	{
		.id = "connection-failed",
		.severity = RSCOPE_ERROR,
		.suspects_path = true,
		.setups = { is_unfinished, explain_failure, RSCOPE_BY_OUTCOME },
		.find = find_unfinished,
		.advice = {
			[RSCOPE_ON_ROCE] = "Check that the peer is up with its RDMA driver loaded, that 'ping' works both ways between these addresses, that both ends use the same RoCE version, and that no ACL drops the traffic.",
			[RSCOPE_ON_INFINIBAND] = RSCOPE_CHECK_THE_IB_PEER " If it sent an MRA, the path works, and its application does not take up connections.",
		},
	},
	{
		.id = "connection-lost",
		.severity = RSCOPE_ERROR,
		.suspects_path = true,
		.qps = RSCOPE_QP_DEATHS,
		.advice = { "The kernel's log ('dmesg') says which command or keep-alive failed. Check that the peer is up and answers 'ping'. An NVMe-oF host connects again by itself, and its I/O waits until then." },
	},
	{
		.id = "link-local-gid",
		.severity = RSCOPE_ERROR,
		.flows = { link_local_onset, explain_link_local,
			   RSCOPE_BY_REQUESTER, RSCOPE_WHOLE_LIFE },
		.setups = { is_from_link_local, explain_link_local_setups, RSCOPE_BY_REQUESTER },
		.qps = { link_local_spell, explain_link_local_qp },
		.advice = { "A link-local GID is not routed, and is usually GID index 0 or 1 picked by default. Find the RoCE v2 GID of the routable address with 'ibv_devinfo -v', and give its index to the application (NCCL_IB_GID_INDEX, UCX_IB_GID_INDEX, perftest -x)." },
	},
};

const struct rscope_finding_kinds rscope_connection_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
