// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The fields of a snapshot itself, and of its findings. */
#include "model/snapshot.h"

#include "model/finding.h"
#include "model/schema/declare.h"

#define OF struct rscope_figure

static bool is_figure(const void *item)
{
	return ((const OF *)item)->name;
}

static const uint16_t *list_of(const void *item)
{
	return ((const OF *)item)->list;
}

static const struct rscope_field figure_fields[] = {
	{ "name", AT(name, CONSTANT) },
	{ "value", NUMBER(value), .counted = list_of },
	INTERNAL(list),
};

static const struct rscope_schema figure = { FIELDS(figure_fields), .known = is_figure };

#undef OF
#define OF struct rscope_finding

/* Readers take a count to mean that the first few are there. */
static int mend_finding(void *item)
{
	OF *finding = item;
	size_t named = 0;

	while (named < RSCOPE_FINDING_FLOWS && finding->flows[named])
		named++;
	if (named < RSCOPE_FINDING_FLOWS || finding->flow_count < named)
		finding->flow_count = named;
	finding->id = finding->id ?: "";
	return 0;
}

static const struct rscope_field finding_fields[] = {
	HOST(host),
	{ "id", AT(id, CONSTANT), .help = "Which [finding](findings.md) it is." },
	{ "severity", NAME(severity, rscope_severity_name, RSCOPE_ERROR + 1),
	  .help = "How bad it is." },
	{ "src", OPTIONAL_TEXT(src.s), .help = "The requester, unless it is about several." },
	{ "dst", OPTIONAL_TEXT(dst.s), .help = "The responder, likewise." },
	{ "port", OPTIONAL_TEXT(port.s),
	  .help = "For a finding from this host's counters or QPs, such as `mlx5_0/1`." },
	{ "owner", OBJECT(owner, rscope_owner_schema),
	  .help = "For a finding about one job's QPs or calls, the process that had the trouble first." },
	{ "began", TIME(began_ns), .help = "Its first sign." },
	{ "ended", TIME(ended_ns), .help = "Its last. Only the agent ends findings." },
	{ "side", NAME(place, rscope_place_name, RSCOPE_BOTH_SIDES + 1),
	  .help = "Of the observation point." },
	{ "lost", NAME(lost, rscope_lost_name, RSCOPE_LOST_WAYS),
	  .help = "Requests come from `src`, and responses from `dst`. With `either`, the packets do not tell." },
	{ "evidence", TEXT(evidence), .help = "Sentences for a person. Their wording may change." },
	{ "advice", TEXT(advice), .help = "What to do next, likewise." },
	{ "figures", ARRAY(figures, figure), .by_name = true,
	  .help = "The numbers that it rests on, by name. A probe's may be lists." },
	{ "flow_count", NUMBER(flow_count), .help = "How many flows it is about." },
	{ "flows", ARRAY(flows, rscope_flow_name_schema), .shared = true,
	  .help = "The first eight, each with its keys from `owner` to `dst_port`." },
	{ "qp_count", NUMBER(qps.count), .help = "How many local QPs it is about." },
	{ "qps", ARRAY(qps.first, rscope_local_qp_schema), .help = "The latest four." },
	{ "suspect_count", NUMBER(suspects.count),
	  .help = "How many [only went at the same time](findings.md#whose-fault-it-was)." },
	{ "suspects", ARRAY(suspects.first, rscope_local_qp_schema), .help = "The latest four." },
	INTERNAL(active_ns),
	INTERNAL(suspects_path),
};

static const struct rscope_schema finding = { "A finding", .mend = mend_finding,
					      FIELDS(finding_fields) };

#undef OF
#define OF struct rscope_event

static const struct rscope_field event_fields[] = {
	HOST(host),
	{ "serial", NUMBER(serial), .help = "It counts up from 1." },
	{ "time", TIME(ns), .help = "When it was noticed." },
	{ "port", TEXT(port.s), .help = "Such as `mlx5_0/1`." },
	{ "kind", TEXT(kind),
	  .help = "`gid-added`, `gid-removed`, `gid-changed`, `link` or `device`; from tracing, `async`, `connect`, `disconnect`, `connect-failed` or `connection-lost`." },
	{ "text", TEXT(text), .help = "What happened." },
};

static const struct rscope_schema event = { FIELDS(event_fields) };

#undef OF
#define OF struct rscope_warning

static const struct rscope_field warning_fields[] = {
	{ "text", TEXT(text) },
};

static const struct rscope_schema warning = { FIELDS(warning_fields) };

#undef OF
#define OF struct rscope_interface

static const struct rscope_field interface_fields[] = {
	{ "name", TEXT(name), .help = "As the kernel or the capture has it." },
	{ "hook", AT(hook, CONSTANT), .help = "`tc` or `xdp`. A capture has none." },
	INTERNAL(index),
};

static const struct rscope_schema interface = { FIELDS(interface_fields) };

#undef OF
#define OF struct rscope_peer

static const struct rscope_field peer_fields[] = {
	{ OBJECT(tally, rscope_totals_schema) },
	{ AT(rtt, BUCKETS), .internal = true },
};

const struct rscope_schema rscope_peer_schema = { FIELDS(peer_fields) };

#undef OF
#define OF struct rscope_summed

static bool is_of_peer(const void *item, const struct rscope_field *field)
{
	return !rscope_addr_is_unspecified(&((const OF *)item)->dst);
}

static const struct rscope_field summed_fields[] = {
	HOST(host),
	{ "src", ADDRESS(src), .known = is_of_peer, .identifies = true,
	  .help = "The requester, in the row of a peer." },
	{ "dst", ADDRESS(dst), .known = is_of_peer, .identifies = true,
	  .help = "The responder, likewise." },
	{ "job", OPTIONAL_TEXT(job), .identifies = true,
	  .help = "In the row of a job. The row with neither has all the rest." },
	{ "flows", NUMBER(flows), .help = "How many it stood for, in its latest line." },
	{ "rdma_packets", COUNT(packets),
	  .help = "What flows gained while they were summed here." },
	{ "payload_bytes", COUNT(bytes), .help = "Likewise." },
	{ "ecn_ce", COUNT(ecn_marked), .help = "Likewise." },
	{ "cnps", COUNT(cnps), .help = "Likewise." },
};

static const struct rscope_schema summed = { FIELDS(summed_fields) };

#undef OF
#define OF struct rscope_joined

static const struct rscope_field joined_fields[] = {
	{ "id", NUMBER(serial), .help = "The flow's." },
	{ "before", OBJECT(before, rscope_totals_schema),
	  .help = "Its counts of packets, bytes, marks and trouble at the line before. Its other counts are this line's." },
};

static const struct rscope_schema joined = { FIELDS(joined_fields) };

/* Plain data that only the rules use. */
static const struct rscope_schema failed_setup = { .size = sizeof(struct rscope_failed_setup) };
static const struct rscope_schema mark = { .size = sizeof(struct rscope_mark) };
static const struct rscope_schema dead_end = { .size = sizeof(struct rscope_dead_end) };

#undef OF
#define OF struct rscope_excerpt

static const struct rscope_field excerpt_fields[] = {
	{ LIST(marks, mark), .internal = true },
};

static const struct rscope_schema excerpt = { FIELDS(excerpt_fields) };

#undef OF
#define OF struct rscope_snapshot

static bool is_capture(const void *item, const struct rscope_field *field)
{
	return !((const OF *)item)->live;
}

static bool sees_packets(const void *item, const struct rscope_field *field)
{
	return !((const OF *)item)->counters_only;
}

static bool has_items(const void *item, const struct rscope_field *field)
{
	return rscope_item_count(field, item);
}

static bool has_probes(const void *item, const struct rscope_field *field)
{
	return ((const OF *)item)->probing.probes.count;
}

static bool has_timeline(const void *item, const struct rscope_field *field)
{
	return ((const OF *)item)->chronicle.hosts.count;
}

#define ONLY_OF_PROBE .known = has_probes, .omitted = true, .unread = true

static bool has_segments(const void *item, const struct rscope_field *field)
{
	return ((const OF *)item)->path.segments.count;
}

#define ONLY_OF_POINTS .known = has_segments, .omitted = true, .unread = true

static void assume_counters_only(void *item)
{
	((OF *)item)->counters_only = true;
}

static double schema_version(const void *item)
{
	return RSCOPE_SCHEMA;
}

static int mend_snapshot(void *item)
{
	OF *snapshot = item;

	snapshot->totals.first_ns = snapshot->start_ns;
	snapshot->totals.last_ns = snapshot->now_ns;
	rscope_list_for_each(each, &snapshot->host.events)
		snapshot->host.event_serial = each->serial;
	return 0;
}

static const struct rscope_field source_fields[] = {
	{ "name", TEXT(source), .unread = true, .help = "The interfaces' or the files' names." },
	{ "host", OPTIONAL_TEXT(host_name),
	  .help = "The name of the host that it is about, if that is one host." },
	{ "live", FLAG(live), .help = "Whether it is this host, and not a capture." },
	{ "ended", FLAG(ended), .unread = true, .help = "Whether this is its last report." },
	{ "filtered", FLAG(filtered),
	  .help = "Whether the totals are only those of the flows shown." },
	{ "interfaces", LIST(interfaces, interface), .unread = true,
	  .help = "Where packets were seen." },
	{ "frames", NUMBER(frames_read), .known = is_capture,
	  .help = "Frames of any kind that were read from a capture." },
	{ "capture_drops", NUMBER(capture_drops), KNOWN_BY(capture_drops_known),
	  .help = "As the capturing tool recorded them." },
};

static const struct rscope_schema source = { FIELDS(source_fields) };

static const struct rscope_field table_fields[] = {
	{ "max_flows", NUMBER(max_flows), .metric = "max_flows",
	  .help = "The size of the flow table." },
	{ "live_flows", NUMBER(live_flows), .metric = "flows", .help = "Flows being tracked." },
	{ "retired_flows", COUNT(retired_flows), .metric = "retired_flows",
	  .help = "Flows retired for being idle." },
	{ "omitted_flows", NUMBER(omitted_flows),
	  .help = "Flows that the agent's socket left out, or that its recording summed." },
};

static const struct rscope_schema table = { FIELDS(table_fields) };

static const struct rscope_field snapshot_fields[] = {
	{ "schema", DERIVED(NUMBER, schema_version),
	  .help = "1. It changes only if a key changes its meaning." },
	{ "run", OPTIONAL(run),
	  .help = "Random, and the same in all lines of one start of the agent." },
	{ "start", TIME(start_ns),
	  .help = "The start of the time that it covers, in UTC like all times." },
	{ "time", TIME(now_ns), .help = "The end of that." },
	{ "source", PART(source), .help = "What it was made from." },
	{ "table", PART(table), .known = sees_packets, .help = "The flow table." },
	{ "totals", OBJECT(totals, rscope_totals_schema), .known = sees_packets,
	  .read_nothing = assume_counters_only,
	  .help = "All packets. It is `null` where none can be seen." },
	{ "host", OBJECT(host, rscope_host_schema), KNOWN_BY(host.present),
	  .help = "What could be learnt of this host. A capture has none." },
	{ "control", OBJECT(control, rscope_control_schema), KNOWN_BY(control.present),
	  .help = "For an agent with `--control`. Its bytes are payload." },
	{ "findings", LIST(findings, finding), .help = "Worst first." },
	{ "flows", LIST(flows, rscope_flow_schema), .shared = true,
	  .help = "In the order of their first packets." },
	{ "summed_flows", LIST(summed, summed), .known = has_items, .omitted = true,
	  .remembered = true,
	  .help = "Only a recording of [many flows](../guides/agent.md#many-flows) has this and the next. Healthy flows that are not listed." },
	{ "joined_flows", LIST(joined, joined), .known = has_items, .omitted = true,
	  .help = "Flows that this line lists, and that the one before it summed." },
	{ "points", LIST(path.points, rscope_point_schema), ONLY_OF_POINTS,
	  .help = "Only [captures from several points](../guides/captures.md#compare-captures-from-several-points) have this and the next." },
	{ "segments", LIST(path.segments, rscope_segment_schema), ONLY_OF_POINTS,
	  .help = "One for each direction between neighbouring points, in the order of the path." },
	{ "groups", LIST(groups, rscope_group_schema), .help = "Multicast groups." },
	{ "pauses", LIST(pauses, rscope_pause_schema), .help = "By sender and priority." },
	{ "ports", LIST(host.ports, rscope_port_schema), .help = "This host's RDMA ports." },
	{ "events", LIST(host.events, event),
	  .help = "Changes of GIDs, links and devices. The agent's lines repeat those of the last ten minutes." },
	{ "processes", LIST(host.processes, rscope_process_schema),
	  .help = "Processes and kernel modules that have QPs." },
	{ "qps", LIST(host.qps, rscope_local_qp_schema),
	  .help = "This host's QPs, with those that have lately gone. The agent [bounds them](output.md#qps)." },
	{ "omitted_qps", NUMBER(host.omitted_qps), .help = "QPs that the agent left out." },
	{ "failed_verbs", LIST(host.failed_verbs, rscope_failed_verb_schema),
	  .help = "Calls of verbs that failed on this host." },
	{ "failed_connects", LIST(host.failed_connects, rscope_failed_connect_schema),
	  .help = "Connections that this host's RDMA CM could not make." },
	{ "probes", LIST(probing.probes, rscope_probe_schema), ONLY_OF_PROBE,
	  .help = "Only `probe` has this and the next three. One for each host and rail." },
	{ "shared_host", TEXT(probing.shared_host), ONLY_OF_PROBE,
	  .help = "The one host that all failures involve, or empty." },
	{ "shared_rail", TEXT(probing.shared_rail.s), ONLY_OF_PROBE,
	  .help = "Likewise, the one rail." },
	{ "summary", TEXT(probing.summary), ONLY_OF_PROBE, .help = "The same for a person." },
	{ "timeline", OBJECT(chronicle, rscope_chronicle_schema), .known = has_timeline,
	  .omitted = true, .unread = true, .help = "Only a report on recordings has this." },
	{ "sockets", LIST(host.sockets, rscope_socket_schema), .help = "CPU sockets." },
	{ "warnings", LIST(warnings, warning), .bare = true, .unread = true,
	  .help = "About the source, as also printed on standard error." },
	{ LIST(peers, rscope_peer_schema), .shared = true, .internal = true },
	{ LIST(failed_setups, failed_setup), .internal = true },
	{ LIST(dead_ends, dead_end), .internal = true },
	{ LIST(excerpts, excerpt), .internal = true },
	INTERNAL(counters_only),
	INTERNAL(recorded),
	INTERNAL(wall_offset_ns),
	INTERNAL(survey),
	INTERNAL(progress),
	INTERNAL(warnings_dropped),
};

const struct rscope_schema rscope_snapshot_schema = { "The report", .mend = mend_snapshot,
						      FIELDS(snapshot_fields) };
