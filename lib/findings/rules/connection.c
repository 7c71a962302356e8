// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A connection cannot be made. */
#include "findings/registry.h"
#include "model/names.h"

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
		finding->advice =
			"The network works. See why the application on the side that sent the MRA does not take up its connections: it may hang, or be swamped.";
		rscope_say(
			finding,
			": an MRA asked for more time, and there was still no answer %s after the request.",
			rscope_duration_text(
				rscope_elapsed(handshake->first_ns, handshake->patient_until_ns))
				.s);
	} else if (handshake->state == RSCOPE_HUNG_UP) {
		finding->advice =
			"The peer is reachable. Check that what listens on that port speaks iWARP, with the same MPA revision, and read its log.";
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

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "connection-rejected",
		.severity = RSCOPE_ERROR,
		.setups = { was_rejected, explain_failure, RSCOPE_BY_OUTCOME },
		.advice = { "The peer is reachable and said no. Check that its server is running on that port, and read its log." },
	},
	{
		.id = "connection-failed",
		.severity = RSCOPE_ERROR,
		.setups = { is_unfinished, explain_failure, RSCOPE_BY_OUTCOME },
		.advice = {
			[RSCOPE_ON_ROCE] = "Check that the peer is up with its RDMA driver loaded, that 'ping' works both ways between these addresses, that both ends use the same RoCE version, and that no ACL drops the traffic.",
			[RSCOPE_ON_INFINIBAND] = RSCOPE_CHECK_THE_IB_PEER " If it sent an MRA, the path works, and its application does not take up connections.",
		},
	},
	{
		.id = "link-local-gid",
		.severity = RSCOPE_ERROR,
		.flows = { link_local_onset, explain_link_local,
			   RSCOPE_BY_REQUESTER, RSCOPE_WHOLE_LIFE },
		.setups = { is_from_link_local, explain_link_local_setups, RSCOPE_BY_REQUESTER },
		.advice = { "A link-local GID is not routed, and is usually GID index 0 or 1 picked by default. Find the RoCE v2 GID of the routable address with 'ibv_devinfo -v', and give its index to the application (NCCL_IB_GID_INDEX, UCX_IB_GID_INDEX, perftest -x)." },
	},
};

const struct rscope_finding_kinds rscope_connection_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
