// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The fields of a host's QPs, of the work on them, and of what failed in setting them up. */
#include "model/schema/declare.h"
#include "model/verbs/failure.h"

static bool is_specified(const void *item, const struct rscope_field *field)
{
	return !rscope_addr_is_unspecified(rscope_field_place(field, item));
}

#define OF struct rscope_qp_peer

static const struct rscope_field peer_fields[] = {
	{ "peer", ADDRESS(address), .known = is_specified, .help = "The other end's address." },
	{ "service_port", OPTIONAL(service_port),
	  .help = "The port that an RDMA CM connection was made to, at whichever end." },
};

const struct rscope_schema rscope_qp_peer_schema = { FIELDS(peer_fields) };

#undef OF
#define OF struct rscope_work_counts

static const struct rscope_field count_fields[] = {
	{ "sends", COUNT(sends), .help = "SENDs posted." },
	{ "writes", COUNT(writes), .help = "WRITEs posted." },
	{ "reads", COUNT(reads), .help = "READs posted." },
	{ "atomics", COUNT(atomics), .help = "Atomics posted." },
	{ "sent_bytes", COUNT(sent_bytes), .help = "Bytes of the SENDs and WRITEs posted." },
	{ "read_bytes", COUNT(read_bytes), .help = "Bytes of the READs posted." },
	{ "receives", COUNT(receives), .help = "Receives that completed." },
	{ "received_bytes", COUNT(received_bytes), .help = "Bytes of those receives." },
	{ "completions", COUNT(completions), .help = "Signalled requests that succeeded." },
	{ "errors", COUNT(errors), .help = "Completions with an error, but for flushes." },
	{ "flushes", COUNT(flushes), .help = "Completions that were flushes." },
	{ "latency_samples", COUNT(latency_samples), .help = "Requests that were timed." },
	{ "latency_sum_ns", COUNT(latency_sum_ns),
	  .help = "Their times from post to poll, in all." },
};

const struct rscope_schema rscope_work_counts_schema = { FIELDS(count_fields) };

#undef OF
#define OF struct rscope_failed_work

static bool is_error(const void *item)
{
	return ((const OF *)item)->ns;
}

static const char *status_name(const void *item)
{
	return rscope_status_name(((const OF *)item)->status);
}

static const struct rscope_field error_fields[] = {
	{ "time", TIME(ns), .help = "When the program polled it." },
	{ "status", NUMBER(status), .help = "As `enum ibv_wc_status` numbers it." },
	{ "status_name", .type = RSCOPE_FIELD_TEXT, .describe = status_name, .unread = true,
	  .help = "Such as `IBV_WC_RETRY_EXC_ERR`." },
	{ "vendor_error", NUMBER(vendor_error), .help = "The NIC's own code." },
	{ "opcode", NAME(kind, rscope_work_kind_name, RSCOPE_WORK_KINDS),
	  .help = "What was posted." },
	{ "bytes", NUMBER(bytes), .help = "Its size." },
};

static const struct rscope_schema error = { FIELDS(error_fields), .known = is_error };

#undef OF
#define OF struct rscope_stalled_work

static bool is_stall(const void *item)
{
	return ((const OF *)item)->since_ns;
}

static const struct rscope_field stall_fields[] = {
	{ "since", TIME(since_ns), .help = "When the wait began." },
	{ "until", TIME(until_ns), .help = "When it was last seen to go on." },
	{ "lasts", FLAG(lasts), .help = "Whether it still does." },
	{ "requests", NUMBER(requests), .help = "Signalled requests that were outstanding." },
	{ "opcode", NAME(kind, rscope_work_kind_name, RSCOPE_WORK_KINDS),
	  .help = "The oldest of them." },
	{ "bytes", NUMBER(bytes), .help = "Its size." },
	{ "polling", FLAG(polling),
	  .help = "Whether the program was polling, or waiting for an event." },
};

static const struct rscope_schema stall = { FIELDS(stall_fields), .known = is_stall };

#undef OF
#define OF struct rscope_work

static const struct rscope_field work_fields[] = {
	{ OBJECT(counts, rscope_work_counts_schema) },
	{ "operations_per_second", REAL(operations_per_second),
	  .help = "Posts and receives, over the latest interval." },
	{ "bytes_per_second", REAL(bytes_per_second), .help = "Their bytes, likewise." },
	{ "outstanding", NUMBER(outstanding),
	  .help = "Signalled requests that have not completed." },
	{ "oldest", TIME(oldest_ns), .help = "The oldest of them was posted no later than this." },
	{ "completed", TIME(completed_ns), .help = "When a completion was last noticed." },
	{ "polled", TIME(polled_ns), .help = "When a poll of its send CQ was last noticed." },
	{ "largest_completed", NUMBER(largest_completed),
	  .help = "The most bytes in a request that succeeded." },
	{ "latency_p50_ns", OPTIONAL(latency_p50_ns),
	  .help = "The median time from post to poll, of a sample. It includes queueing, and is no RTT." },
	{ "latency_p99_ns", OPTIONAL(latency_p99_ns), .help = "The 99th percentile." },
	{ "latency_max_ns", OPTIONAL(latency_max_ns), .help = "The longest." },
	{ "error", OBJECT(error, error),
	  .help = "The first completion with an error that was no flush." },
	{ "stall", OBJECT(stall, stall), .help = "The latest time that work waited too long." },
};

static const struct rscope_schema work = { "Work on a QP", FIELDS(work_fields) };

#undef OF
#define OF struct rscope_qp_times

static const struct rscope_field time_fields[] = {
	{ "created", TIME(created_ns), .help = "When it was made." },
	{ "init", TIME(init_ns), .help = "When it was last moved to INIT." },
	{ "rtr", TIME(rtr_ns), .help = "To RTR." },
	{ "rts", TIME(rts_ns), .help = "To RTS." },
	{ "err", TIME(err_ns), .help = "To ERR, by its owner or the CM." },
};

static const struct rscope_schema times = { FIELDS(time_fields) };

#undef OF
#define OF struct rscope_local_qp

static bool is_qp(const void *item)
{
	return *((const OF *)item)->device || ((const OF *)item)->qpn;
}

static const struct rscope_field local_qp_fields[] = {
	{ "device", TEXT(device), .help = "Such as `mlx5_0`." },
	{ "port", OPTIONAL(port), .help = "Its port's number." },
	{ "qpn", NUMBER(qpn), .help = "Its own number." },
	{ "remote_qpn", OPTIONAL(remote_qpn), .help = "The QP that it is connected to." },
	{ "type", TEXT(type), .help = "Such as `RC`." },
	{ "state", TEXT(state), .help = "Such as `RTS` or `ERR`." },
	{ "failed", TIME(failed_ns), .help = "When it was first seen in error." },
	{ "unclosed", TIME(unclosed_ns),
	  .help = "When it was last seen in error with no sign of being closed." },
	{ "gone", TIME(gone_ns), .help = "When it was destroyed, or first missed." },
	{ "owner", OBJECT(owner, rscope_owner_schema), .help = "Whose it is." },
	{ OBJECT(peer, rscope_qp_peer_schema) },
	{ "source", ADDRESS(path.source), .known = is_specified, .help = "Its own address." },
	{ "gid_index", NUMBER(path.gid_index), KNOWN_BY(path.has_grh), .help = "Of that address." },
	{ "mtu", OPTIONAL(path.mtu), .help = "Its path MTU, in bytes." },
	{ "traffic_class", NUMBER(path.traffic_class), KNOWN_BY(path.has_grh),
	  .help = "The DSCP is a quarter of it." },
	{ "flow_label", NUMBER(path.flow_label), KNOWN_BY(path.has_grh), .help = "As it was set." },
	{ "source_port", OPTIONAL(path.source_port),
	  .help = "RoCEv2's UDP source port, as Linux derives it. Some NICs choose their own." },
	{ "service_level", NUMBER(path.service_level), KNOWN_BY(path.known), .help = "Its SL." },
	{ "timeout", NUMBER(retries.timeout), KNOWN_BY(retries.known),
	  .help = "Its ACK timeout is 4.096 us times 2 to this power. With 0 it waits for ever." },
	{ "retry_count", NUMBER(retries.retry_count), KNOWN_BY(retries.known),
	  .help = "How often it resends before it fails." },
	{ "rnr_retry", NUMBER(retries.rnr_retry), KNOWN_BY(retries.known),
	  .help = "The same for RNR NAKs, where 7 is for ever." },
	{ "times", OBJECT(times, times), .help = "Its changes of state, where they were seen." },
	{ "fatal_event", NAME(fatal_event, rscope_fatal_event_name, RSCOPE_FATAL_EVENTS),
	  .help = "The asynchronous event that ended it." },
	{ "fatal_event_time", TIME(fatal_event_ns), .help = "When that came." },
	{ "listed", FLAG(listed), .help = "Whether RDMA netlink told of it." },
	{ "kernel_traced", FLAG(kernel_traced), .help = "Whether the kernel's verbs layer did." },
	{ "work", OBJECT(work, work), KNOWN_BY(work.known),
	  .help = "Its posts and completions, if its program is traced." },
	{ OBJECT(ends, rscope_ends_schema) },
	INTERNAL(well_ns),
};

const struct rscope_schema rscope_local_qp_schema = { "A local QP", .known = is_qp,
						      FIELDS(local_qp_fields) };

#undef OF
#define OF struct rscope_attempts

static const struct rscope_field attempt_fields[] = {
	HOST(host),
	{ "owner", OBJECT(owner, rscope_owner_schema), .help = "Who tried." },
	{ "device", OPTIONAL_TEXT(device), .help = "Such as `mlx5_0`." },
	{ "port", OPTIONAL(port), .help = "Its port's number." },
	{ "qpn", OPTIONAL(qpn), .help = "The QP that it was for." },
	{ OBJECT(peer, rscope_qp_peer_schema) },
	{ "count", NUMBER(count), .help = "How often it failed." },
	{ "first", TIME(first_ns), .help = "The first time." },
	{ "last", TIME(last_ns), .help = "The latest." },
};

static const struct rscope_schema attempts = { FIELDS(attempt_fields) };

#undef OF
#define OF struct rscope_failed_verb

static const struct rscope_field failed_verb_fields[] = {
	{ "verb", TEXT(verb), .help = "Such as `ibv_reg_mr`." },
	{ "errno", NUMBER(error), .help = "What it failed with." },
	{ "cause", NAME(cause, rscope_verb_cause_name, RSCOPE_VERB_CAUSES),
	  .help = "Why, if known." },
	{ OBJECT(attempts, attempts) },
	{ "gid_index", NUMBER(gid_index), KNOWN_BY(has_gid_index),
	  .help = "The one that was asked for." },
	{ "asked_bytes", OPTIONAL(asked_bytes), .help = "Memory that it was to pin." },
	{ "pinned_bytes", NUMBER(pinned_bytes), .help = "What the process had pinned already." },
	{ "limit_bytes", NUMBER(limit_bytes),
	  .help = "Its memlock limit, where that was the cause." },
};

const struct rscope_schema rscope_failed_verb_schema = { "A failed verb",
							 FIELDS(failed_verb_fields) };

#undef OF
#define OF struct rscope_failed_connect

static const struct rscope_field failed_connect_fields[] = {
	{ "outcome", NAME(outcome, rscope_connect_outcome_name, RSCOPE_CONNECT_OUTCOMES),
	  .help = "How it failed." },
	{ "reject_reason", OPTIONAL(reject_reason), .help = "The CM's number for it." },
	{ "errno", OPTIONAL(error), .help = "The error, where it was no rejection." },
	{ OBJECT(attempts, attempts) },
	{ "connected", TIME(connected_ns), .help = "When its owner later reached that service." },
};

const struct rscope_schema rscope_failed_connect_schema = { "A failed connect",
							    FIELDS(failed_connect_fields) };
