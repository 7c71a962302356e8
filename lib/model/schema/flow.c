// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The fields of a flow. Keys are a promise: add to them, and never rename or remove one. */
#include <errno.h>
#include <math.h>

#include "model/metrics.h"
#include "model/names.h"
#include "model/schema/declare.h"
#include "model/snapshot.h"

#define OF struct rscope_slim_histogram

static bool has_samples(const void *item)
{
	return ((const OF *)item)->samples;
}

static double median(const void *item)
{
	return (double)rscope_slim_quantile(item, 0.5);
}

static double p90(const void *item)
{
	return (double)rscope_slim_quantile(item, 0.9);
}

static double p99(const void *item)
{
	return (double)rscope_slim_quantile(item, 0.99);
}

static const struct rscope_field rtt_fields[] = {
	{ "samples", NUMBER(samples), .unread = true, .help = "How many round trips were timed." },
	{ "min", NUMBER(min_ns), .help = "The shortest." },
	{ "p50", DERIVED(NUMBER, median), .help = "The median. Quantiles are within 7%." },
	{ "p90", DERIVED(NUMBER, p90), .help = "The 90th percentile." },
	{ "p99", DERIVED(NUMBER, p99), .help = "The 99th percentile." },
	{ "max", NUMBER(max_ns), .help = "The longest." },
};

static const struct rscope_schema rtt = { "An RTT", .known = has_samples, FIELDS(rtt_fields) };

static const struct rscope_field histogram_fields[] = {
	{ "sum_ns", NUMBER(sum_ns), .help = "The sum of all samples." },
	{ "buckets", .type = RSCOPE_FIELD_BUCKETS, .size = sizeof(OF),
	  .help = "Each is `[start_ns, samples]`. There are eight to a doubling, and empty ones are left out." },
};

static const struct rscope_schema histogram = { "A histogram", .known = has_samples,
						FIELDS(histogram_fields) };

#undef OF
#define OF struct rscope_iwarp

static const char *terminate_reason(const void *item)
{
	return rscope_terminate_reason(((const OF *)item)->terminate_cause);
}

static bool saw_mpa(const void *item, const struct rscope_field *field)
{
	return ((const OF *)item)->mpa_revision;
}

static const struct rscope_field terminate_fields[] = {
	{ "cause", NUMBER(terminate_cause), .help = "Its layer, error type and code." },
	{ "reason", .type = RSCOPE_FIELD_TEXT, .describe = terminate_reason,
	  .help = "The same in words." },
};

static const struct rscope_schema terminate = { FIELDS(terminate_fields) };

static const struct rscope_field iwarp_fields[] = {
	{ "mpa_revision", OPTIONAL(mpa_revision),
	  .help = "From the MPA exchange, if that was seen." },
	{ "crc", FLAG(crc), .known = saw_mpa, .help = "Whether FPDUs have CRCs." },
	{ "markers", FLAG(markers), .known = saw_mpa, .help = "Whether the stream has markers." },
	{ "framed", FLAG(framed), .help = "Whether the start of the next FPDU is known." },
	{ "read_rtt_ns", OBJECT(read_rtt, rtt), .help = "From a Read Request to its response." },
	{ "read_rtt_histogram", OBJECT(read_rtt, histogram), .help = "The same samples." },
	{ "terminate", PART(terminate), KNOWN_BY(terminated),
	  .help = "The Terminate that this end sent." },
};

static const struct rscope_schema iwarp = { FIELDS(iwarp_fields) };

#undef OF
#define OF struct rscope_recent

static const struct rscope_field recent_fields[] = {
	{ "packets_per_second", REAL(packets_per_second), .help = "Both ways." },
	{ "bytes_per_second", REAL(bytes_per_second), .help = "Of payload, both ways." },
	{ "rtt_p50_ns", OPTIONAL(rtt_p50_ns),
	  .help = "The median RTT of the latest interval that had samples." },
	{ "rtt_p99_ns", OPTIONAL(rtt_p99_ns), .help = "Its 99th percentile." },
};

static const struct rscope_schema recent = { FIELDS(recent_fields) };

#undef OF
#define OF struct rscope_stuck

static bool is_stuck(const void *item)
{
	return ((const OF *)item)->rounds;
}

static const struct rscope_field stuck_fields[] = {
	{ "since", TIME(since_ns), .help = "The first of the resends." },
	{ "rounds", NUMBER(rounds), .help = "How many there have been." },
	{ "silent_rounds", NUMBER(silent_rounds),
	  .help = "How many since anything last came back." },
	{ "from_start", FLAG(from_start),
	  .help = "Whether the request is the first that was seen." },
	{ "large_bytes", OPTIONAL(large_bytes),
	  .help = "A size that has never got through, though smaller packets have." },
	INTERNAL(sent_ns),
	INTERNAL(slowest_ns),
	INTERNAL(large_responses),
	INTERNAL(large_unseen),
};

static const struct rscope_schema stuck = { FIELDS(stuck_fields), .known = is_stuck };

#undef OF
#define OF struct rscope_volume

static bool has_packets(const void *item)
{
	return ((const OF *)item)->packets;
}

static const struct rscope_field volume_fields[] = {
	{ "packets", COUNT(packets), .help = "For iWARP, these are FPDUs." },
	{ "bytes", COUNT(bytes), .help = "Their payload." },
};

static const struct rscope_schema volume = { "Packets and bytes", FIELDS(volume_fields),
					     .known = has_packets };

#undef OF
#define OF struct rscope_tally

static const struct rscope_schema flow_counters = { .fields = rscope_metrics,
						    .count = RSCOPE_FLOW_COUNTERS,
						    .size = sizeof(OF) };
static const struct rscope_schema all_counters = { FIELDS(rscope_metrics) };

#define OPERATION(which, name) \
	[RSCOPE_OP_##          \
		which] = { name, OBJECT(operations[RSCOPE_OP_##which], volume), .omitted = true }

static const struct rscope_field operation_fields[RSCOPE_OPERATIONS] = {
	OPERATION(OTHER, "other"),
	OPERATION(SEND, "send"),
	OPERATION(WRITE, "write"),
	OPERATION(READ_REQUEST, "read_request"),
	OPERATION(READ_RESPONSE, "read_response"),
	OPERATION(ATOMIC, "atomic"),
	OPERATION(FLUSH, "flush"),
	OPERATION(ACK, "ack"),
	OPERATION(CNP, "cnp"),
	OPERATION(TERMINATE, "terminate"),
};

static const struct rscope_schema operations = { "Operations", FIELDS(operation_fields) };

const char *rscope_operation_name(enum rscope_operation operation)
{
	return operation_fields[operation].name;
}

static const struct rscope_field flow_tally_fields[] = {
	{ "first_seen", TIME(first_ns), .help = "Its first packet." },
	{ "last_seen", TIME(last_ns), .help = "Its latest packet." },
	{ "dscp", AT(dscps[RSCOPE_REQUEST_SIDE], BITS),
	  .help = "Every DSCP seen on its requests." },
	{ "response_dscp", AT(dscps[RSCOPE_RESPONSE_SIDE], BITS),
	  .help = "Every DSCP seen on its responses." },
	{ PART(flow_counters), .help = "Each [counter](#counters) of scope `flow` or `peer`." },
	{ "operations", PART(operations), .help = "Its packets and bytes by operation." },
	INTERNAL(began_ns),
	/* Those beyond a flow's own stay 0. */
	INTERNAL(counts),
};

static const struct rscope_schema flow_tally = { FIELDS(flow_tally_fields) };

static const struct rscope_field totals_fields[] = {
	{ PART(all_counters), .help = "Each [counter](#counters) but those of scope `control`." },
	{ "operations", PART(operations), .help = "Packets and bytes by operation." },
	INTERNAL(first_ns),
	INTERNAL(last_ns),
	INTERNAL(dscps),
	INTERNAL(began_ns),
};

const struct rscope_schema rscope_totals_schema = { FIELDS(totals_fields) };

#undef OF
#define OF struct rscope_flow

#define QPN(member) OPTIONAL(member), .none = RSCOPE_NO_QPN, .most = RSCOPE_24_BITS

/* The fields that come first are all that a finding says of a flow. */
#define NAMING_FIELDS 8

static bool has_ports(const void *item, const struct rscope_field *field)
{
	return ((const OF *)item)->origin.protocol == RSCOPE_ROCE_V2 || rscope_flow_has_ports(item);
}

static double dst_port(const void *item)
{
	return rscope_flow_has_ports(item) ? ((const OF *)item)->dst_port : RSCOPE_PORT_ROCE;
}

static bool is_tagged(const void *item, const struct rscope_field *field)
{
	return ((const OF *)item)->origin.vlan || ((const OF *)item)->origin.priority;
}

static bool is_partial(const void *item, const struct rscope_field *field)
{
	return ((const OF *)item)->partial;
}

static int mend_flow(void *item)
{
	OF *flow = item;

	flow->recent.packets_per_second = fmax(flow->recent.packets_per_second, 0);
	flow->recent.bytes_per_second = fmax(flow->recent.bytes_per_second, 0);
	if (!rscope_flow_has_ports(flow))
		flow->dst_port = 0;
	if (flow->origin.protocol != RSCOPE_IWARP || flow->iwarp)
		return 0;
	flow->iwarp = calloc(1, sizeof(*flow->iwarp));
	return flow->iwarp ? 0 : -ENOMEM;
}

static const struct rscope_field flow_fields[] = {
	{ "owner", AT(owner, POINTER), .of = &rscope_owner_schema,
	  .help = "Of its end on this host." },
	{ "protocol", NAME(origin.protocol, rscope_protocol_name, RSCOPE_PROTOCOLS),
	  .help = "`diwarp` is datagram-iWARP." },
	{ "src", ADDRESS(src), .help = "The requester. On InfiniBand a host is `lid:N`." },
	{ "dst", ADDRESS(dst), .help = "The responder, or a multicast group." },
	{ "src_qpn", QPN(src_qpn),
	  .help = "The requester's QP, once it is paired. iWARP has none." },
	{ "dst_qpn", QPN(dst_qpn), .help = "The responder's QP." },
	{ "src_port", NUMBER(origin.src_port), .known = has_ports,
	  .help = "The UDP or TCP source port." },
	{ "dst_port", NUMBER(dst_port), .derive = dst_port, .known = has_ports,
	  .help = "The destination port." },
	{ "transport", NAME(origin.transport, rscope_transport_name, RSCOPE_TRANSPORTS),
	  .help = "`vendor` is for other opcodes, which are only counted." },
	{ "id", OPTIONAL(serial), .of_agent = true,
	  .help = "In an agent's lines, the same for one flow throughout a run." },
	{ "interface", AT(origin.interface, INTERFACE), .title = "IFACE",
	  .help = "Where its first packet was seen." },
	{ "paired_by", NAME(pairing, rscope_pairing_name, RSCOPE_PAIRINGS),
	  .help = "What [matched](../architecture.md#pairing) its responses to its requests." },
	{ "responses_only", FLAG(responses_only),
	  .help = "It is responses or CNPs whose requests are not known. Its addresses are as on the wire." },
	{ "retired", FLAG(retired), .help = "It went idle, and is no longer tracked." },
	{ "partial", FLAG(partial), .known = is_partial, .omitted = true,
	  .help = "Only in a report on a recording that [summed it](../guides/agent.md#many-flows) at an end of the window. Its traffic is then that from `first_seen` to `last_seen`." },
	{ "vlan", OPTIONAL(origin.vlan), .help = "The innermost tag." },
	{ "vlan_priority", NUMBER(origin.priority), .most = RSCOPE_PRIORITIES - 1,
	  .known = is_tagged, .help = "That tag's priority." },
	{ "mtu", OPTIONAL(mtu), .title = "MTU",
	  .help = "The path MTU, once the CM or a long message has shown it." },
	{ "largest_bytes", OPTIONAL(largest_bytes), .help = "The largest payload of a request." },
	{ "reorder_depth", OPTIONAL(reorder_depth), .title = "DEPTH",
	  .help = "The most PSNs that have overtaken a packet." },
	{ OBJECT(tally, flow_tally) },
	{ "recent", OBJECT(recent, recent),
	  .help = "Over the latest interval, or in a final report over its whole life." },
	{ "stuck", OBJECT(stuck, stuck),
	  .help = "Resends that keep starting from the same request." },
	{ "rtt_ns", OBJECT(rtt, rtt),
	  .help = "From a request passing the observation point to its response passing it." },
	{ "rtt_vantage", NAME(vantage, rscope_vantage_name, RSCOPE_AT_RESPONDER + 1),
	  .help = "Where that point is. Beside the responder, an RTT is only its turnaround time." },
	{ "rtt_histogram", OBJECT(rtt, histogram), .help = "The same samples." },
	{ "iwarp", AT(iwarp, POINTER), .of = &iwarp, .help = "For iWARP over TCP." },
	{ OBJECT(ends, rscope_ends_schema) },
	INTERNAL(origin.direction),
	INTERNAL(ports_vary),
	INTERNAL(is_congested_now),
	INTERNAL(refused),
	INTERNAL(before),
};

const struct rscope_schema rscope_flow_schema = { "A flow", .mend = mend_flow,
						  FIELDS(flow_fields) };

const struct rscope_schema rscope_flow_name_schema = { .fields = flow_fields,
						       .count = NAMING_FIELDS,
						       .size = sizeof(OF),
						       .mend = mend_flow,
						       .whole = &rscope_flow_schema };
