// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "option_table.h"

#include <string.h>
#include <strings.h>

#include "control_options.h"
#include "findings/diagnosis.h"
#include "model/names.h"
#include "proto/agent.h"
#include "values.h"

#define SHORTEST_INTERVAL_NS (10 * RSCOPE_MS)
#define STRING(number) #number
#define QUOTE(number) STRING(number)

static bool add_name(const char **slot, const char *value)
{
	if (slot)
		*slot = value;
	return slot && *value;
}

static bool add_interface(struct settings *settings, const char *value)
{
	return add_name(rscope_list_add(&settings->interfaces), value);
}

static bool add_file(struct settings *settings, const char *value)
{
	return add_name(rscope_list_add(&settings->files), value);
}

static bool set_hook(struct settings *settings, const char *value)
{
	settings->source.hooks.xdp = !strcasecmp(value, "xdp");
	settings->source.hooks.clsact = !strcasecmp(value, "clsact");
	return settings->source.hooks.xdp || settings->source.hooks.clsact ||
	       !strcasecmp(value, "tc");
}

static bool set_promiscuous(struct settings *settings, const char *value)
{
	return settings->source.hooks.promiscuous = true;
}

static bool set_duration(struct settings *settings, const char *value)
{
	return parse_duration(value, &settings->duration_ns) && settings->duration_ns;
}

static bool set_interval(struct settings *settings, const char *value)
{
	return parse_duration(value, &settings->interval_ns) &&
	       settings->interval_ns >= SHORTEST_INTERVAL_NS;
}

static bool set_json(struct settings *settings, const char *value)
{
	return settings->json = true;
}

static bool set_all(struct settings *settings, const char *value)
{
	return settings->everything = true;
}

static bool set_fail_on(struct settings *settings, const char *value)
{
	for (int severity = RSCOPE_WARNING; severity <= RSCOPE_ERROR; severity++) {
		settings->fail_on = severity;
		if (!strcasecmp(value, rscope_severity_name(severity)))
			return true;
	}
	return false;
}

static bool set_prometheus(struct settings *settings, const char *value)
{
	return add_name(&settings->prometheus_path, value);
}

static bool set_jsonl(struct settings *settings, const char *value)
{
	return add_name(&settings->jsonl_path, value);
}

static bool set_per_qp(struct settings *settings, const char *value)
{
	return settings->prometheus.per_qp = true;
}

static bool set_max_series(struct settings *settings, const char *value)
{
	uint64_t series;
	bool valid = parse_number(value, 0, UINT32_MAX, &series);

	settings->prometheus.max_series = series;
	return valid;
}

static bool add_host(struct settings *settings, const char *value)
{
	struct rscope_filter *filter = &settings->source.collector.filter;

	return filter->host_count < RSCOPE_FILTER_TERMS &&
	       rscope_hosts_parse(value, &filter->hosts[filter->host_count++]);
}

static bool add_qp(struct settings *settings, const char *value)
{
	struct rscope_filter *filter = &settings->source.collector.filter;
	uint64_t qpn;

	if (filter->qpn_count == RSCOPE_FILTER_TERMS ||
	    !parse_number(value, 0, RSCOPE_24_BITS, &qpn))
		return false;
	filter->qpns[filter->qpn_count++] = qpn;
	return true;
}

static bool add_protocol(struct settings *settings, const char *value)
{
	unsigned int bits = 0;

	if (!strcasecmp(value, "roce"))
		bits = 1 << RSCOPE_ROCE_V1 | 1 << RSCOPE_ROCE_V2;
	for (int protocol = 0; protocol < RSCOPE_PROTOCOLS; protocol++)
		if (!strcasecmp(value, rscope_protocol_name(protocol)))
			bits = 1 << protocol;
	settings->source.collector.filter.protocols |= bits;
	return bits;
}

static bool set_since(struct settings *settings, const char *value)
{
	return parse_moment(value, &settings->source.since);
}

static bool set_until(struct settings *settings, const char *value)
{
	return parse_moment(value, &settings->source.until);
}

static bool add_iwarp_port(struct settings *settings, const char *value)
{
	struct rscope_engine_options *engine = &settings->source.engine;
	uint64_t port;

	if (engine->iwarp_port_count == RSCOPE_MAX_IWARP_PORTS ||
	    !parse_number(value, 1, UINT16_MAX, &port))
		return false;
	engine->iwarp_ports[engine->iwarp_port_count++] = port;
	return true;
}

static bool set_max_flows(struct settings *settings, const char *value)
{
	uint64_t flows;
	bool valid = parse_number(value, 1, MOST_FLOWS, &flows);

	settings->source.engine.max_flows = flows;
	return valid;
}

static bool set_idle_timeout(struct settings *settings, const char *value)
{
	/* Some state is kept for a multiple of it, which has to fit too. */
	return parse_duration(value, &settings->source.collector.idle_ns) &&
	       settings->source.collector.idle_ns <= RSCOPE_SECOND * 86400 * 365;
}

static bool set_csv(struct settings *settings, const char *value)
{
	return add_name(&settings->csv_path, value);
}

static bool set_config(struct settings *settings, const char *value)
{
	return add_name(&settings->config_path, value);
}

static bool set_socket(struct settings *settings, const char *value)
{
	return add_name(&settings->socket_path, value);
}

static bool set_group(struct settings *settings, const char *value)
{
	return add_name(&settings->group, value);
}

static bool set_sysfs(struct settings *settings, const char *value)
{
	return add_name(&settings->source.host.sysfs, value);
}

static bool set_llc_references(struct settings *settings, const char *value)
{
	return add_name(&settings->source.host.llc_references, value);
}

static bool set_llc_misses(struct settings *settings, const char *value)
{
	return add_name(&settings->source.host.llc_misses, value);
}

static bool set_max_size(struct settings *settings, const char *value)
{
	return parse_size(value, &settings->journal.max_bytes);
}

static bool set_finding_timeout(struct settings *settings, const char *value)
{
	return parse_duration(value, &settings->finding_timeout_ns);
}

static bool set_batch(struct settings *settings, const char *value)
{
	return settings->batch = true;
}

static bool set_count(struct settings *settings, const char *value)
{
	return settings->batch = parse_number(value, 1, UINT64_MAX, &settings->frames);
}

static bool set_no_agent(struct settings *settings, const char *value)
{
	return settings->no_agent = true;
}

static bool set_peer(struct settings *settings, const char *value)
{
	return !strchr(value, '/') && rscope_prefix_parse(value, &settings->peer);
}

static bool set_keep(struct settings *settings, const char *value)
{
	uint64_t files;
	bool valid = parse_number(value, 0, 1000, &files);

	settings->journal.keep = files;
	return valid;
}

static bool set_verbose(struct settings *settings, const char *value)
{
	return settings->source.verbose = true;
}

static bool set_help(struct settings *settings, const char *value)
{
	return settings->wants_help = true;
}

#define A_TIME "seconds from the start (2.5, 10m), a date (2026-01-31T14:05:00Z) or @EPOCH"
#define SOME_TERMS ", at most " QUOTE(RSCOPE_FILTER_TERMS) " times"

const struct option_spec option_specs[] = {
	{ "interface", 'i', FOR_INTERFACES, "IFACE...", add_interface, "these interfaces",
	  "an interface's name" },
	{ "read", 'r', FOR_EITHER_SOURCE, "FILE...", add_file,
	  "read these captures or recordings; - is standard input", "a file's name" },
	{ "hook", 0, FOR_HOOKS, "tc|xdp|clsact", set_hook,
	  "xdp takes ingress at XDP; clsact is tc without tcx (default: tc)", "clsact, tc or xdp" },
	{ "promiscuous", 0, FOR_HOOKS, NULL, set_promiscuous,
	  "take frames for other hosts too, as on a mirror port", NULL },
	{ "duration", 0, FOR_WATCH, "SECONDS", set_duration, "stop after this long",
	  "a time above 0, such as 10, 0.5 or 2m" },
	{ "interval", 0, FOR_EITHER_SOURCE, "SECONDS", set_interval, "time between updates",
	  "a time of at least 0.01 seconds" },
	{ "json", 0, FOR_JSON, NULL, set_json, "print the report as JSON", NULL },
	{ "all", 0, FOR_REPORTS, NULL, set_all, "list every flow and finding, however many", NULL },
	{ "fail-on", 0, FOR_REPORTS, "warning|error", set_fail_on,
	  "exit with status 3 if a finding is at least this bad", "warning or error" },
	{ "prometheus", 0, FOR_AGENT, "FILE", set_prometheus,
	  "keep this file of metrics up to date", "a file's name" },
	{ "jsonl", 0, FOR_AGENT, "FILE", set_jsonl, "append a JSON report at each update",
	  "a file's name" },
	{ "csv", 0, FOR_AGENT, "FILE", set_csv, "append rows for flows, ports and findings",
	  "a file's name" },
	{ "max-size", 0, FOR_AGENT, "BYTES", set_max_size,
	  "rotate JSON Lines and CSV at this size; 0 never (default: " QUOTE(MAX_MEBIBYTES) "M)",
	  "a size, such as 500K, 100M or 2G" },
	{ "keep", 0, FOR_AGENT, "N", set_keep,
	  "rotated files to keep (default: " QUOTE(KEPT_FILES) ")", "a number up to 1000" },
	{ "per-qp", 0, FOR_AGENT, NULL, set_per_qp, "export metrics for each QP, besides each peer",
	  NULL },
	{ "max-series", 0, FOR_AGENT, "N", set_max_series,
	  "most series for peers and QPs (default: " QUOTE(MAX_SERIES) ")", "a whole number" },
	{ "finding-timeout", 0, FOR_AGENT, "SECONDS", set_finding_timeout,
	  "end a finding after this long with no new sign (default: " QUOTE(FINDING_SECONDS) ")",
	  "a time, such as 60 or 5m" },
	{ "config", 'c', FOR_AGENT, "FILE", set_config, "read options from this INI file",
	  "a file's name" },
	{ "socket", 0, FOR_AGENT | FOR_TOP, "PATH", set_socket,
	  "the agent's socket (default: " RSCOPE_AGENT_SOCKET ")", "a path" },
	{ "group", 0, FOR_AGENT, "NAME", set_group,
	  "whose members may use the socket (default: " AGENT_GROUP ")", "a group's name" },
	{ "control", 0, FOR_AGENT, NULL, set_control,
	  "load the control programs, for 'limit', 'group' and cache-aware rate control", NULL },
	{ "manage-qdisc", 0, FOR_AGENT, NULL, set_manage_qdisc,
	  "put fq on hooked interfaces while controlling, and restore them after", NULL },
	{ "ack-timeout", 0, FOR_AGENT, "N|TIME", set_ack_timeout,
	  "the shortest that QPs here have (default: " QUOTE(ACK_TIMEOUT) ", which is 67 ms)",
	  "a QP's timeout attribute from 8 to 31, or a time with its unit, such as 67ms" },
	{ "budget", 0, FOR_AGENT, "BYTES", set_budget,
	  "the pool of credits (default: a quarter of the last-level cache)",
	  "a size of at least 16K, such as 8M" },
	{ "dry-run", 0, FOR_AGENT, NULL, set_dry_run,
	  "work out grants and show them, but neither send nor enforce any", NULL },
	{ "peer-key", 0, FOR_AGENT, "FILE", set_peer_key,
	  "exchange grants with the agents that share this key", "a file's name" },
	{ "peer-port", 0, FOR_AGENT, "PORT", set_peer_port,
	  "the UDP port of all those agents (default: " QUOTE(PEER_PORT) ")", "a UDP port" },
	{ "xdp-fan-out", 0, FOR_AGENT, NULL, set_xdp_fan_out,
	  "copy a multicast group's packets at XDP, where its ports allow", NULL },
	{ "group-range", 0, FOR_AGENT, "ADDR/BITS", set_group_range,
	  "unused addresses that any user may give a multicast group",
	  "an IP prefix, such as 192.0.2.240/28" },
	{ "control-socket", 0, FOR_AGENT | FOR_LIMIT | FOR_GROUP | FOR_RUN, "PATH",
	  set_control_socket, "the agent's control socket (default: " RSCOPE_CONTROL_SOCKET ")",
	  "a path" },
	{ "dst", 0, FOR_LIMIT, "ADDR", set_dst, "traffic to this host", "a host's IP address" },
	{ "qpn", 0, FOR_LIMIT, "N", set_qpn, "only that to this RoCE QP of the host",
	  "a QP number from 2 to 0xffffff" },
	{ "rate", 0, FOR_LIMIT, "RATE", set_rate, "of payload, in tc's units: 8mbit, 1mbps",
	  "a rate with one of tc's units, such as 8mbit or 2.5gbit; 1mbps is a megabyte a second" },
	{ "for", 0, FOR_LIMIT, "SECONDS", set_duration, "end the limit after this long",
	  "a time above 0, such as 30 or 10m" },
	{ "qpn", 0, FOR_GROUP, "N", set_sender_qpn, "the sender's QP",
	  "a QP number from 2 to 0xffffff" },
	{ "psn", 0, FOR_GROUP, "N", set_psn, "the first PSN that it will send",
	  "a PSN up to 0xffffff" },
	{ "src", 0, FOR_GROUP, "ADDR", set_src,
	  "its address (default: the one that routing chooses)", "a host's IP address" },
	{ "dst", 0, FOR_GROUP, "ADDR", set_group_address,
	  "the group's address: one that no host has", "an IP address" },
	{ "switch", 0, FOR_GROUP, "ADDR", set_switch,
	  "the host that makes the copies (default: this one)", "a host's IP address" },
	{ "member", 0, FOR_GROUP, "MEMBER", add_member,
	  "ADDR,QPN,PSN[,RKEY,VA,BYTES][@VIA]; repeat it for each",
	  "ADDR,QPN,PSN[,RKEY,VA,BYTES][@VIA], at most " QUOTE(RSCOPE_MAX_MEMBERS) " times" },
	{ "evict", 0, FOR_GROUP, NULL, set_evict, "go on without a member that stops answering",
	  NULL },
	{ "ack-timeout", 0, FOR_GROUP, "N", set_sender_timeout,
	  "the timeout attribute of the sender's QP (default: " QUOTE(ACK_TIMEOUT) ")",
	  "a QP's timeout attribute from 8 to 31" },
	{ "hold", 0, FOR_RUN, NULL, set_hold, "also hold the program's posts to their grants",
	  NULL },
	{ "no-agent", 0, FOR_TOP, NULL, set_no_agent,
	  "look at the host directly, even if an agent is running", NULL },
	{ "batch", 'b', FOR_TOP, NULL, set_batch,
	  "print plain text at each update; needs no terminal", NULL },
	{ "count", 'n', FOR_TOP, "N", set_count, "as --batch, and stop after this many updates",
	  "a number above 0" },
	{ "peer", 0, FOR_DOCTOR, "ADDR", set_peer, "also check the route and the GID for this host",
	  "an IP address" },
	{ "sysfs", 0, FOR_SYSFS, "DIR", set_sysfs, "where sysfs is mounted (default: " SYSFS ")",
	  "a folder" },
	{ "llc-references", 0, FOR_EITHER_SOURCE, "EVENT", set_llc_references,
	  "the perf event to count as LLC references", "an event's name" },
	{ "llc-misses", 0, FOR_EITHER_SOURCE, "EVENT", set_llc_misses,
	  "the perf event to count as LLC misses", "an event's name" },
	{ "host", 0, FOR_FLOWS, "ADDR[/BITS]", add_host,
	  "only flows to or from here; may be repeated",
	  "an IP address or prefix, or lid:N" SOME_TERMS },
	{ "qp", 0, FOR_FLOWS, "N", add_qp, "only flows with this QP at either end; may be repeated",
	  "a QP number up to 0xffffff" SOME_TERMS },
	{ "protocol", 0, FOR_FLOWS, "NAME", add_protocol,
	  "only roce, rocev1, rocev2, infiniband, iwarp or diwarp",
	  "roce, rocev1, rocev2, infiniband, iwarp or diwarp" },
	{ "since", 0, FOR_FLOWS, "TIME", set_since,
	  "only packets from then: seconds from the start, or a date", A_TIME },
	{ "until", 0, FOR_FLOWS, "TIME", set_until, "only packets up to then", A_TIME },
	{ "iwarp-port", 0, FOR_FLOWS, "PORT", add_iwarp_port,
	  "take this TCP port as iWARP, for connections already open",
	  "a TCP port, at most " QUOTE(RSCOPE_MAX_IWARP_PORTS) " times" },
	{ "max-flows", 0, FOR_FLOWS, "N", set_max_flows,
	  "size of the flow table (default: " QUOTE(LIVE_FLOWS) " live, " QUOTE(
		  CAPTURE_FLOWS) " for captures)",
	  "a number from 1 to " QUOTE(MOST_FLOWS) },
	{ "idle-timeout", 0, FOR_HOOKS, "SECONDS", set_idle_timeout,
	  "retire flows that are idle this long; 0 never (default: " QUOTE(IDLE_SECONDS) ")",
	  "a time of up to a year, such as 60 or 5m" },
	{ "verbose", 'v', FOR_HOOKS, NULL, set_verbose, "show libbpf's and the verifier's messages",
	  NULL },
	{ "help", 'h', FOR_ALL, NULL, set_help, "show this help", NULL },
	{ 0 },
};

_Static_assert(RSCOPE_ARRAY_SIZE(option_specs) <= MAX_OPTIONS, "raise MAX_OPTIONS");

bool command_takes(const struct command *command, const struct option_spec *spec)
{
	return spec->set & (command->options | FOR_ALL);
}

bool option_is_list(const struct option_spec *spec)
{
	return spec->apply == add_interface || spec->apply == add_file || spec->apply == add_host ||
	       spec->apply == add_qp || spec->apply == add_protocol ||
	       spec->apply == add_iwarp_port;
}
