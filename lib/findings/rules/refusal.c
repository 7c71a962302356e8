// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A peer, or this host's NIC, refuses a request, which ends the QP. */
#include "findings/registry.h"
#include "model/names.h"

static uint64_t fatal_onset(const struct rscope_flow *flow, enum rscope_counter counter)
{
	return rscope_flow_count(flow, counter) ? flow->tally.began_ns[RSCOPE_SIGN_FATAL] : 0;
}

static uint64_t invalid_request_onset(const struct rscope_flow *flow,
				      const struct rscope_context *context)
{
	return fatal_onset(flow, RSCOPE_NAKS_INVALID_REQUEST);
}

static void explain_invalid_request(struct rscope_finding *finding,
				    const struct rscope_cases *cases)
{
	rscope_say(finding, "The responder sent %s for an invalid request, which ends the QP.",
		   PLURAL(rscope_cite_count(finding, cases, RSCOPE_NAKS_INVALID_REQUEST), "NAK"));
	if (!cases->first->mtu)
		return;
	rscope_cite(finding, "mtu", cases->first->mtu);
	rscope_say(finding, " The requester's path MTU is %u; the responder's may differ.",
		   cases->first->mtu);
}

static bool is_terminated(const struct rscope_flow *flow, bool for_access)
{
	return flow->iwarp && flow->tally.operations[RSCOPE_OP_TERMINATE].packets &&
	       rscope_terminate_is_access_error(flow->iwarp->terminate_cause) == for_access;
}

static uint64_t terminate_onset(const struct rscope_flow *flow,
				const struct rscope_context *context)
{
	return is_terminated(flow, false) ? flow->tally.began_ns[RSCOPE_SIGN_FATAL] : 0;
}

static void explain_terminate(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	uint64_t count = cases->sum.operations[RSCOPE_OP_TERMINATE].packets;
	uint16_t cause = cases->first->iwarp->terminate_cause;

	rscope_cite(finding, "terminates", count);
	rscope_cite(finding, "terminate_cause", cause);
	rscope_say(finding, "%s ended %s with a Terminate (0x%04x, %s).", finding->src.s,
		   PLURAL(count, "connection"), cause, rscope_terminate_reason(cause));
}

static uint64_t remote_access_onset(const struct rscope_flow *flow,
				    const struct rscope_context *context)
{
	if (is_terminated(flow, true))
		return flow->tally.began_ns[RSCOPE_SIGN_FATAL];
	return fatal_onset(flow, RSCOPE_NAKS_REMOTE_ACCESS);
}

static void explain_remote_access(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	if (cases->first->iwarp)
		explain_terminate(finding, cases);
	else
		rscope_say(finding,
			   "The responder sent %s for a remote access error, which ends the QP.",
			   PLURAL(rscope_cite_count(finding, cases, RSCOPE_NAKS_REMOTE_ACCESS),
				  "NAK"));
}

static uint64_t remote_operation_onset(const struct rscope_flow *flow,
				       const struct rscope_context *context)
{
	return fatal_onset(flow, RSCOPE_NAKS_REMOTE_OPERATION);
}

static void explain_remote_operation(struct rscope_finding *finding,
				     const struct rscope_cases *cases)
{
	rscope_say(finding, "The responder sent %s for an error of its own, which ends the QP.",
		   PLURAL(rscope_cite_count(finding, cases, RSCOPE_NAKS_REMOTE_OPERATION), "NAK"));
}

static bool has_access_errors(const struct rscope_judged_port *judged)
{
	return COUNT(PEER_ACCESS_ERRORS) || COUNT(OWN_ACCESS_ERRORS);
}

static void explain_port_access(const struct rscope_judged_port *judged,
				struct rscope_finding *finding)
{
	TELL(PEER_ACCESS_ERRORS, "naks_received", "A peer refused", "request",
	     " of this host's for a remote access error, which ends the QP");
	TELL(OWN_ACCESS_ERRORS, "naks_sent", "This host refused", "request",
	     " of a peer's for a remote access error, which ends the QP");
}

static bool has_invalid_requests(const struct rscope_judged_port *judged)
{
	return COUNT(PEER_INVALID_REQUESTS) || COUNT(OWN_INVALID_REQUESTS) ||
	       COUNT(OWN_LENGTH_ERRORS);
}

static void explain_port_invalid(const struct rscope_judged_port *judged,
				 struct rscope_finding *finding)
{
	TELL(PEER_INVALID_REQUESTS, "naks_received", "A peer refused", "request",
	     " of this host's as invalid, which ends the QP");
	TELL(OWN_INVALID_REQUESTS, "naks_sent", "This host refused", "request",
	     " of a peer's as invalid, which ends the QP");
	TELL(OWN_LENGTH_ERRORS, "length_errors", "This host refused", "request",
	     " for its length: the two ends' path MTUs differ, or the receive was too short");
}

static bool has_operation_errors(const struct rscope_judged_port *judged)
{
	return COUNT(PEER_OPERATION_ERRORS);
}

static void explain_port_operation(const struct rscope_judged_port *judged,
				   struct rscope_finding *finding)
{
	TELL(PEER_OPERATION_ERRORS, "naks_received", "A peer refused", "request",
	     " for an error of its own, which ends the QP");
}

static bool has_local_cause(const struct rscope_judged_port *judged)
{
	return COUNT(LOCAL_SEND_ERRORS) || COUNT(LOCAL_RECEIVE_ERRORS) || COUNT(DEVICE_ERRORS);
}

static bool has_local_errors(const struct rscope_judged_port *judged)
{
	return has_local_cause(judged) ||
	       (COUNT(ANY_FATAL_ERRORS) && !rscope_specific_failures(judged->gains));
}

static void explain_local(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	TELL(LOCAL_SEND_ERRORS, "send_errors", "The NIC refused", "request",
	     " that this host posted, which ends the QP");
	TELL(LOCAL_RECEIVE_ERRORS, "receive_errors", "The NIC failed", "receive",
	     " for a fault on this host, which ends the QP");
	TELL(DEVICE_ERRORS, "device_errors", "The NIC had", "error",
	     " of its own queues or its bus");
	if (!has_local_cause(judged))
		TELL(ANY_FATAL_ERRORS, "fatal_errors", "The NIC counted", "fatal error",
		     ", and does not say which");
}

static bool has_unexplained(const struct rscope_judged_port *judged)
{
	return COUNT(UNEXPLAINED_SENDS) || COUNT(UNEXPLAINED_RECEIVES);
}

static void explain_completions(const struct rscope_judged_port *judged,
				struct rscope_finding *finding)
{
	TELL(UNEXPLAINED_SENDS, "sends", "The port completed", "send", " with an error");
	TELL(UNEXPLAINED_RECEIVES, "receives", "The port completed", "receive", " with an error");
	rscope_say(
		finding,
		" No other counter says why. A bad lkey or buffer looks like this, and on some NICs so does a QP that is closed with work outstanding.");
	/* Every job that ends leaves receives to be flushed, and few leave sends. */
	if (!COUNT(UNEXPLAINED_SENDS))
		finding->severity = RSCOPE_INFO;
}

static bool has_failed_verbs(const struct rscope_judged_port *judged)
{
	return COUNT(FAILED_VERBS);
}

static void explain_verbs(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	TELL(FAILED_VERBS, "calls", "The driver refused", "call", " to make something");
	rscope_say(finding, " Libraries also make such calls to learn what the device can do.");
}

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "invalid-request",
		.severity = RSCOPE_ERROR,
		.flows = { invalid_request_onset, explain_invalid_request, RSCOPE_BY_HOSTS,
			   RSCOPE_BY_SPELL },
		.ports = { has_invalid_requests, explain_port_invalid, RSCOPE_ENDS_QPS },
		.qps = RSCOPE_QP_DEATHS,
		.advice = { "Compare the two ends' path MTUs ('ibv_devinfo', active_mtu). If they agree, look for a SEND larger than the posted receive, an operation that the QP's access flags forbid, or more READs outstanding than the responder allows." },
	},
	{
		.id = "remote-access-error",
		.severity = RSCOPE_ERROR,
		.flows = { remote_access_onset, explain_remote_access, RSCOPE_BY_HOSTS,
			   RSCOPE_BY_SPELL },
		.ports = { has_access_errors, explain_port_access, RSCOPE_ENDS_QPS },
		.qps = RSCOPE_QP_DEATHS,
		.advice = { "Check the application: the rkey is wrong or its region was deregistered, the address or length is out of the region's bounds, or the region's access flags do not allow the operation." },
	},
	{
		.id = "remote-operation-error",
		.severity = RSCOPE_ERROR,
		.flows = { remote_operation_onset, explain_remote_operation, RSCOPE_BY_HOSTS,
			   RSCOPE_BY_SPELL },
		.ports = { has_operation_errors, explain_port_operation, RSCOPE_ENDS_QPS },
		.qps = RSCOPE_QP_DEATHS,
		.advice = { "Look at the responder's completions and kernel log: usually a posted receive has a bad lkey or buffer." },
	},
	{
		.id = "connection-terminated",
		.severity = RSCOPE_ERROR,
		.flows = { terminate_onset, explain_terminate, RSCOPE_BY_HOSTS, RSCOPE_WHOLE_LIFE },
		.advice = { "The cause names what the sender of the Terminate refused. For a missing or short buffer, post receives earlier or larger; for a CRC error, suspect a link or a middlebox." },
	},
	{
		.id = "local-error",
		.severity = RSCOPE_ERROR,
		.ports = { has_local_errors, explain_local, RSCOPE_ENDS_QPS },
		.qps = RSCOPE_QP_DEATHS,
		.advice = { "The fault is on this host, and not in the network. Look at the application's completion status and the kernel's log: a wrong lkey, a buffer outside its region, a CQ that overflowed, or for GPU memory, PCIe ACS." },
	},
	{
		.id = "completion-errors",
		.severity = RSCOPE_WARNING,
		.ports = { has_unexplained, explain_completions, RSCOPE_ENDS_QPS },
		.advice = { "If a job died then, its own log has the completion's status: look for a wrong lkey, a buffer outside its region, or for GPU memory, PCIe ACS. If jobs only ended, this is harmless." },
	},
	{
		.id = "verbs-refused",
		.severity = RSCOPE_INFO,
		.ports = { has_failed_verbs, explain_verbs },
		.advice = { "If a job failed to start, check its 'ulimit -l', and the device's limits with 'ibv_devinfo -v'." },
	},
};

const struct rscope_finding_kinds rscope_refusal_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
