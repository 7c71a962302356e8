// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Findings from a port's counters that end a QP, or will. */
#include "findings/port/rules.h"

#define COUNT(sign) judged->counts[RSCOPE_PORT_##sign]
#define TELL(sign, ...) rscope_tell_sign(judged, finding, RSCOPE_PORT_##sign, __VA_ARGS__)

static bool retries_ran_out(const struct rscope_judged_port *judged)
{
	return COUNT(RETRIES_EXCEEDED) || COUNT(FAILED_AFTER_TIMEOUTS);
}

static void explain_retries(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	TELL(RETRIES_EXCEEDED, NULL, "A QP used up its retries", "time", "");
	TELL(FAILED_AFTER_TIMEOUTS, "failed_after_timeouts", "After a run of timeouts,", "send",
	     " failed, with no flush and no NAK to explain it. This driver does not count \"retry exceeded\", but that is how it looks");
}

static bool rnr_retries_ran_out(const struct rscope_judged_port *judged)
{
	return COUNT(RNR_RETRIES_EXCEEDED) || COUNT(FAILED_AFTER_RNR);
}

static void explain_rnr_retries(const struct rscope_judged_port *judged,
				struct rscope_finding *finding)
{
	TELL(RNR_RETRIES_EXCEEDED, "rnr_retries_exceeded", "A QP used up its RNR retries", "time",
	     ", since its peer had no receive posted");
	TELL(FAILED_AFTER_RNR, "failed_after_rnr", "Straight after RNR NAKs,", "send",
	     " failed, with no flush and no other NAK to explain it. This driver does not count RNR retries that ran out, but that is how it looks");
}

static bool is_unanswered(const struct rscope_judged_port *judged)
{
	return (COUNT(UNANSWERED_PACKETS) || COUNT(UNANSWERED_RESENDS)) && !retries_ran_out(judged);
}

static void explain_silence(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	TELL(UNANSWERED_PACKETS, "unanswered_packets", "The port sent", "packet",
	     ", and next to nothing came back");
	TELL(UNANSWERED_RESENDS, "resends", "It timed out or resent", "time", "");
	rscope_say(
		finding,
		" A job on it is stalled, and ends in \"retry exceeded\" unless it retries for ever.");
}

static bool has_access_errors(const struct rscope_judged_port *judged)
{
	return COUNT(PEER_ACCESS_ERRORS) || COUNT(OWN_ACCESS_ERRORS);
}

static void explain_access(const struct rscope_judged_port *judged, struct rscope_finding *finding)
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

static void explain_invalid(const struct rscope_judged_port *judged, struct rscope_finding *finding)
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

static void explain_operation(const struct rscope_judged_port *judged,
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

#define DEAD_PEER "The peer is down, its QP is gone, or the path drops everything. Check the peer, "
#define DEAD_PEER_ADVICE                                                                                               \
	{                                                                                                              \
		[RSCOPE_ON_ROCE] = DEAD_PEER                                                                           \
			"then run 'rdmascope doctor --peer ADDR' at both ends for the route, the GID and the MTU.",    \
		[RSCOPE_ON_INFINIBAND] = DEAD_PEER                                                                     \
			"its port with 'ibstat', the path with 'ibtracert', and that both ends are in one partition.", \
		[RSCOPE_ON_CLOUD] = DEAD_PEER                                                                          \
			"and that the security group lets all traffic pass between the two instances.",                \
	}

const struct rscope_port_rule rscope_port_failure_rules[] = {
	{ "retries-exceeded", RSCOPE_ERROR, RSCOPE_ENDS_QPS, retries_ran_out, explain_retries,
	  DEAD_PEER_ADVICE },
	{ "no-response", RSCOPE_ERROR, RSCOPE_PACKETS_SAY_MORE, is_unanswered, explain_silence,
	  DEAD_PEER_ADVICE },
	{ "rnr-retries-exceeded",
	  RSCOPE_ERROR,
	  RSCOPE_ENDS_QPS,
	  rnr_retries_ran_out,
	  explain_rnr_retries,
	  { rscope_rnr_retries_advice } },
	{ "remote-access-error",
	  RSCOPE_ERROR,
	  RSCOPE_ENDS_QPS,
	  has_access_errors,
	  explain_access,
	  { rscope_remote_access_advice } },
	{ "invalid-request",
	  RSCOPE_ERROR,
	  RSCOPE_ENDS_QPS,
	  has_invalid_requests,
	  explain_invalid,
	  { rscope_invalid_request_advice } },
	{ "remote-operation-error",
	  RSCOPE_ERROR,
	  RSCOPE_ENDS_QPS,
	  has_operation_errors,
	  explain_operation,
	  { rscope_remote_operation_advice } },
	{ "local-error",
	  RSCOPE_ERROR,
	  RSCOPE_ENDS_QPS,
	  has_local_errors,
	  explain_local,
	  { "The fault is on this host, and not in the network. Look at the application's completion status and the kernel's log: a wrong lkey, a buffer outside its region, a CQ that overflowed, or for GPU memory, PCIe ACS." } },
	{ "completion-errors",
	  RSCOPE_WARNING,
	  RSCOPE_ENDS_QPS,
	  has_unexplained,
	  explain_completions,
	  { "If a job died then, its own log has the completion's status: look for a wrong lkey, a buffer outside its region, or for GPU memory, PCIe ACS. If jobs only ended, this is harmless." } },
	{ "verbs-refused",
	  RSCOPE_INFO,
	  0,
	  has_failed_verbs,
	  explain_verbs,
	  { "If a job failed to start, check its 'ulimit -l', and the device's limits with 'ibv_devinfo -v'." } },
	{ 0 },
};

_Static_assert(RSCOPE_ARRAY_SIZE(rscope_port_failure_rules) - 1 <= RSCOPE_RULES_IN_A_SET,
	       "too many rules");
