// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The fields of a timeline, and of the hosts whose recordings it is made from. */
#include "model/finding.h"
#include "model/schema/declare.h"

#define OF struct rscope_addr

static const struct rscope_field address_fields[] = {
	{ "address", .type = RSCOPE_FIELD_ADDRESS, .size = sizeof(OF) },
};

static const struct rscope_schema address = { FIELDS(address_fields) };

#undef OF
#define OF struct rscope_recorded_host

static const struct rscope_field host_fields[] = {
	{ "name", AT(name, CONSTANT), .help = "As the rest of the report has it." },
	{ "start", TIME(start_ns), .help = "The start of its part of the window, if it has one." },
	{ "time", TIME(end_ns), .help = "The end of that." },
	{ "addresses", LIST(addresses, address), .bare = true,
	  .help = "Its GIDs, and the addresses that its QPs and flows show." },
	INTERNAL(file),
	INTERNAL(breaks_ns),
};

static const struct rscope_schema host = { FIELDS(host_fields) };

#undef OF
#define OF struct rscope_timeline_entry

static const struct rscope_field entry_fields[] = {
	{ "time", TIME(ns), .help = "By its own host's clock." },
	{ "host", TEXT(host), .help = "The host that recorded it." },
	{ "kind", TEXT(kind),
	  .help = "A finding's id, an event's kind, `process-ended` or `recording-stopped`." },
	{ "severity", NAME(severity, rscope_severity_name, RSCOPE_ERROR + 1),
	  .help = "A finding's own. An event is `info`." },
	{ "text", TEXT(text), .help = "What happened." },
};

static const struct rscope_schema entry = { FIELDS(entry_fields) };

#undef OF
#define OF struct rscope_chronicle

static const struct rscope_field chronicle_fields[] = {
	{ "first_host", OPTIONAL_TEXT(first_host),
	  .help = "The host that [failed first](../guides/incidents.md#the-verdict), or its address if it has no recording. `null` if the recordings do not tell." },
	{ "verdict", OPTIONAL_TEXT(verdict),
	  .help = "The same for a person, with the reason. `null` if no host waited for another." },
	{ "hosts", LIST(hosts, host), .help = "The hosts that were recorded." },
	{ "entries", LIST(entries, entry), .help = "Findings and events, oldest first." },
};

const struct rscope_schema rscope_chronicle_schema = { "A timeline", FIELDS(chronicle_fields) };
