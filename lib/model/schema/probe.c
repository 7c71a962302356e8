// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The fields of an active test. */
#include "model/probe.h"

#include "model/names.h"
#include "model/schema/declare.h"

#define OF struct rscope_probe_case

static double least_loss(const void *item)
{
	return rscope_loss_interval(((const OF *)item)->lost, ((const OF *)item)->sent).low;
}

static double most_loss(const void *item)
{
	return rscope_loss_interval(((const OF *)item)->lost, ((const OF *)item)->sent).high;
}

static const struct rscope_field case_fields[] = {
	{ "value", NUMBER(value),
	  .help = "Its source port, DSCP or payload. A path with no port has 0." },
	{ "verdict", NAME(verdict, rscope_case_verdict_name, RSCOPE_CASE_VERDICTS),
	  .help = "How it compares with the others." },
	{ "of_job", FLAG(of_job), .help = "Whether `--like` or an option asked for it." },
	{ "sent", NUMBER(sent), .help = "Packets sent." },
	{ "lost", NUMBER(lost), .help = "Those that did not arrive." },
	{ "loss_low", DERIVED(REAL, least_loss),
	  .help = "The true share lost is at least this, at 95% confidence." },
	{ "loss_high", DERIVED(REAL, most_loss), .help = "And at most this." },
	{ "latency_min_ns", OPTIONAL(least_ns),
	  .help = "The shortest time from a post to its completion." },
	{ "latency_p50_ns", OPTIONAL(median_ns), .help = "The median." },
	INTERNAL(timed),
};

static const struct rscope_schema probe_case = { "A case", FIELDS(case_fields) };

#undef OF
#define OF struct rscope_probe_direction

static bool was_tried(const void *item)
{
	return ((const OF *)item)->tried;
}

static bool has_dscps(const void *item, const struct rscope_field *field)
{
	return ((const OF *)item)->dscps.cases.count;
}

static const struct rscope_field direction_fields[] = {
	{ "src", ADDRESS(src), .help = "The sender." },
	{ "dst", ADDRESS(dst), .help = "The receiver." },
	{ "reached", FLAG(reached), .help = "Whether anything arrived." },
	{ "source_port", OPTIONAL(source_port),
	  .help = "The one that was held while DSCPs and sizes were varied." },
	{ "dscp", NUMBER(dscp), .known = has_dscps, .help = "Likewise, for ports and sizes." },
	{ "largest_payload", OPTIONAL(largest_payload), .help = "Of the WRITEs that arrived." },
	{ "source_ports", LIST(ports.cases, probe_case), .help = "A case for each." },
	{ "dscps", LIST(dscps.cases, probe_case), .help = "Likewise." },
	{ "sizes", LIST(sizes.cases, probe_case), .help = "Likewise." },
	INTERNAL(tried),
	INTERNAL(loses_acks),
	INTERNAL(ports.losing),
	INTERNAL(ports.slow),
	INTERNAL(ports.usual_ns),
	INTERNAL(dscps.losing),
	INTERNAL(dscps.slow),
	INTERNAL(dscps.usual_ns),
	INTERNAL(sizes.losing),
	INTERNAL(sizes.slow),
	INTERNAL(sizes.usual_ns),
};

static const struct rscope_schema direction = { "A direction", FIELDS(direction_fields),
						.known = was_tried };

#undef OF
#define OF struct rscope_gid_pair

static const struct rscope_field pair_fields[] = {
	{ "local", OBJECT(local, rscope_gid_schema), .help = "This host's GID." },
	{ "remote", OBJECT(remote, rscope_gid_schema), .help = "The other's." },
	{ "works", FLAG(works), .help = "Whether packets pass both ways." },
	{ "trouble", OPTIONAL_TEXT(trouble), .help = "Why not." },
};

static const struct rscope_schema pair = { FIELDS(pair_fields) };

#undef OF
#define OF struct rscope_probe_note

static const struct rscope_field note_fields[] = {
	{ "text", TEXT(text) },
};

static const struct rscope_schema note = { FIELDS(note_fields) };

#undef OF
#define OF struct rscope_probe

static bool has_rail(const void *item, const struct rscope_field *field)
{
	return *((const OF *)item)->rail.s;
}

static const struct rscope_field probe_fields[] = {
	{ "target", TEXT(target), .help = "As it was given." },
	{ "host", OPTIONAL_TEXT(host), .help = "What the listener's host calls itself." },
	{ "rail", OPTIONAL_TEXT(rail.s), .help = "This host's port, such as `mlx5_0/1`." },
	{ "remote_port", OPTIONAL_TEXT(remote_port.s), .help = "The other host's." },
	{ "fabric", NAME(fabric, rscope_fabric_name, RSCOPE_FABRICS), .known = has_rail,
	  .help = "Of those ports." },
	{ "began", TIME(began_ns), .help = "When it began." },
	{ "trouble", OPTIONAL_TEXT(trouble), .help = "Why it could not be done, or finished." },
	{ "mtu", OPTIONAL(mtu), .help = "The largest payload that was to be tried." },
	{ "notes", LIST(notes, note), .bare = true, .help = "What was skipped, or is in doubt." },
	{ "gid_pairs", LIST(pairs, pair), .help = "On RoCE. The first that works was used." },
	{ "directions", ARRAY(directions, direction), .help = "From this host, and then to it." },
	INTERNAL(host_id),
};

const struct rscope_schema rscope_probe_schema = { "A probe", FIELDS(probe_fields) };
