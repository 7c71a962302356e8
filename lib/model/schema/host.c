// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The fields of a host's ports, QPs and processes. */
#include <math.h>
#include <string.h>

#include "model/metrics.h"
#include "model/names.h"
#include "model/port_signs.h"
#include "model/schema/declare.h"

#define OF struct rscope_owner

static bool is_owner(const void *item)
{
	return rscope_owner_is_known(item);
}

static const struct rscope_field owner_fields[] = {
	{ "pid", OPTIONAL(pid), .identifies = true, .help = "A kernel module has none." },
	{ "command", TEXT(command), .help = "Or the module's name." },
	{ "cgroup", OPTIONAL_TEXT(cgroup), .help = "Its control group." },
	{ "job", OPTIONAL_TEXT(job), .help = "Its Slurm job." },
	{ "pod", OPTIONAL_TEXT(pod), .help = "Its Kubernetes pod's UID." },
	{ "pod_namespace", OPTIONAL_TEXT(pod_namespace), .help = "That pod's namespace." },
	{ "pod_name", OPTIONAL_TEXT(pod_name), .help = "That pod's name." },
};

const struct rscope_schema rscope_owner_schema = { "An owner", .known = is_owner,
						   FIELDS(owner_fields) };

#undef OF
#define OF struct rscope_ends

static const struct rscope_field ends_fields[] = {
	HOST(host),
	{ "peer_host", AT(peer_host, CONSTANT), AMONG_HOSTS,
	  .help = "The host at its other end, if that was recorded too." },
	{ "peer_owner", AT(peer_owner, POINTER), .of = &rscope_owner_schema, .shared = true,
	  AMONG_HOSTS, .help = "Whose that end is." },
};

const struct rscope_schema rscope_ends_schema = { FIELDS(ends_fields) };

#undef OF
#define OF struct rscope_reading

static bool is_present(const void *item)
{
	return ((const OF *)item)->state != RSCOPE_ABSENT;
}

static bool has_total(const void *item, const struct rscope_field *field)
{
	return rscope_has_total(item);
}

static const struct rscope_field reading_fields[] = {
	{ "total", NUMBER(total), .known = has_total,
	  .help = "It starts at the device's own value, and never goes back." },
	{ "gained", COUNT(gained), .known = has_total,
	  .help = "Since rdmascope began, or within the window that was read." },
	{ "per_second", REAL(per_second), .help = "Over the latest interval, or that window." },
	{ "state", NAME(state, rscope_reading_state_name, RSCOPE_READING_STATES),
	  .help = "A counter that is `saturated` is stuck at its maximum." },
};

const struct rscope_schema rscope_reading_schema = { "A reading", .known = is_present,
						     FIELDS(reading_fields) };

#undef OF
#define OF struct rscope_other_reading

static int find_meaning(void *item)
{
	OF *other = item;

	other->meaning = rscope_counter_meaning(other->name);
	return 0;
}

static const struct rscope_field other_reading_fields[] = {
	{ "name", TEXT(name), .identifies = true },
	{ "reading", OBJECT(reading, rscope_reading_schema) },
	INTERNAL(meaning),
};

static const struct rscope_schema other_reading = { FIELDS(other_reading_fields),
						    .mend = find_meaning };

#undef OF
#define OF struct rscope_port_pause

static bool is_counted(const void *item)
{
	return ((const OF *)item)->frames.state || ((const OF *)item)->microseconds.state;
}

static double paused_share(const void *item)
{
	const struct rscope_reading *time = &((const OF *)item)->microseconds;

	return time->state ? time->per_second / 1e6 : NAN;
}

static const struct rscope_field port_pause_fields[] = {
	{ "priority", PRIORITY(priority), .help = "`null` for the whole link." },
	{ "direction", NAME(way, rscope_pause_way_name, RSCOPE_PAUSE_WAYS), .identifies = true,
	  .help = "Pause that is received stops this port." },
	{ "frames", OBJECT(frames, rscope_reading_schema), .help = "Pause frames." },
	{ "microseconds", OBJECT(microseconds, rscope_reading_schema),
	  .help = "Time spent paused." },
	{ "share", DERIVED(REAL, paused_share),
	  .help = "That time's part of the latest interval." },
};

static const struct rscope_schema port_pause = { FIELDS(port_pause_fields), .known = is_counted };

#undef OF
#define OF struct rscope_gid

static const struct rscope_field gid_fields[] = {
	{ "index", NUMBER(index), .help = "What applications choose it by." },
	{ "address", ADDRESS(address), .help = "The GID." },
	{ "type", OPTIONAL_TEXT(type), .help = "As sysfs has it, such as `RoCE v2`." },
	{ "netdev", OPTIONAL_TEXT(netdev), .help = "The interface that has the address." },
};

const struct rscope_schema rscope_gid_schema = { FIELDS(gid_fields) };

#undef OF
#define OF struct rscope_port

static const struct rscope_schema port_counters = { FIELDS(rscope_port_metrics) };

static double is_up(const void *item)
{
	return *((const OF *)item)->state ? (double)rscope_port_is_active(item) : NAN;
}

static double bytes_per_second(const void *item)
{
	return (double)((const OF *)item)->bits_per_second / 8 ?: NAN;
}

/* JSON lists only what is counted. */
static int sort_pause(void *item)
{
	struct rscope_port_pause listed[RSCOPE_PAUSE_CLASSES * RSCOPE_PAUSE_WAYS];
	OF *port = item;

	memcpy(listed, port->pause, sizeof(listed));
	memset(port->pause, 0, sizeof(listed));
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(listed); i++)
		if (is_counted(&listed[i]))
			port->pause[listed[i].priority][listed[i].way] = listed[i];
	return 0;
}

static const struct rscope_field port_fields[] = {
	HOST(host),
	{ "device", TEXT(device), .identifies = true, .help = "Such as `mlx5_0`." },
	{ "port", NUMBER(number), .identifies = true, .help = "Its number on the device." },
	{ "software", FLAG(software),
	  .help = "It is rxe's or siw's, so its packets pass the kernel's hooks." },
	{ "watched", FLAG(watched), .metric = "watched", .help = "Whether hooks see its packets." },
	{ "driver", OPTIONAL_TEXT(driver), .help = "Such as `mlx5`." },
	{ "netdev", OPTIONAL_TEXT(netdev), .help = "Its network interface." },
	{ "parent", OPTIONAL_TEXT(parent), .help = "For a VF, its PF." },
	{ "link_layer", OPTIONAL_TEXT(link_layer), .help = "As sysfs has it." },
	{ "state", OPTIONAL_TEXT(state), .help = "Such as `ACTIVE` or `DOWN`." },
	{ "bits_per_second", OPTIONAL(bits_per_second), .help = "The link's speed." },
	{ "lanes", OPTIONAL(lanes), .help = "The link's width." },
	{ "fabric", NAME(fabric, rscope_fabric_name, RSCOPE_FABRICS),
	  .help = "What it is plugged into." },
	{ "protected_dscps", AT(protected_dscps, BITS),
	  .help = "Those that lead to a priority with PFC. Empty if PFC is off, or nothing tells." },
	{ "counters", PART(port_counters),
	  .help = "Readings under [the common names](host-counters.md#common-names)." },
	{ "other_counters", LIST(others, other_reading), .by_name = true,
	  .help = "Readings under the driver's own names." },
	{ "pause", ARRAY(pause, port_pause), .help = "Pause, where the NIC counts it." },
	{ "gids", LIST(gids, rscope_gid_schema), .help = "The GIDs in use." },
	{ DERIVED(NUMBER, is_up), .internal = true, .metric = "up",
	  .help = "1 if the port is active." },
	{ DERIVED(NUMBER, bytes_per_second), .internal = true, .metric = "speed_bytes",
	  .help = "The link's bytes a second." },
};

const struct rscope_schema rscope_port_schema = { "A port", .mend = sort_pause,
						  FIELDS(port_fields) };

#undef OF
#define OF struct rscope_llc

static bool has_llc(const void *item)
{
	return ((const OF *)item)->references.state || ((const OF *)item)->misses.state;
}

static const struct rscope_field llc_fields[] = {
	{ "references", OBJECT(references, rscope_reading_schema), .metric = "llc_references",
	  .help = "Last-level cache references." },
	{ "misses", OBJECT(misses, rscope_reading_schema), .metric = "llc_misses",
	  .help = "Last-level cache misses." },
};

const struct rscope_schema rscope_llc_schema = { FIELDS(llc_fields), .known = has_llc };

#undef OF
#define OF struct rscope_process

static const struct rscope_field process_fields[] = {
	HOST(host),
	{ "owner", OBJECT(owner, rscope_owner_schema), .identifies = true,
	  .help = "The process or module." },
	{ "qps", NUMBER(qps), .metric = "qps", .help = "QPs that a process or module has." },
	{ "failed_qps", NUMBER(failed_qps), .help = "Those of them that are in error." },
	{ "llc", OBJECT(llc, rscope_llc_schema), .help = "Its use of the cache." },
	{ "has_other_peers", FLAG(has_other_peers),
	  .help = "Whether `peer` is only the first of several." },
	{ OBJECT(peer, rscope_qp_peer_schema) },
};

const struct rscope_schema rscope_process_schema = { "A process", FIELDS(process_fields) };

#undef OF
#define OF struct rscope_socket

static const struct rscope_field socket_fields[] = {
	HOST(host),
	{ "id", NUMBER(id), .identifies = true, .help = "Its number." },
	{ "llc", OBJECT(llc, rscope_llc_schema), .help = "Its cache's use." },
};

const struct rscope_schema rscope_socket_schema = { FIELDS(socket_fields) };

#undef OF
#define OF struct rscope_host

static const struct rscope_field host_fields[] = {
	{ "owners_missing", OPTIONAL_TEXT(owners_missing),
	  .help = "Why QPs have no owners, with the remedy." },
	{ "tracing_missing", OPTIONAL_TEXT(tracing_missing),
	  .help = "What is not seen of the kernel's verbs layer, with the remedy." },
	{ "work_missing", OPTIONAL_TEXT(work_missing),
	  .help = "What is not seen of a traced program's work, with the remedy." },
	{ "devices_missing", OPTIONAL_TEXT(devices_missing),
	  .help = "Which devices cannot be read from this network namespace, with the remedy." },
	{ "unseen_devices", OPTIONAL(unseen_devices), .metric = "unseen_devices",
	  .help = "RDMA devices that are in other network namespaces, and are not read." },
	{ "llc_missing", OPTIONAL_TEXT(llc_missing), .help = "Why there are no LLC figures." },
	{ "llc_references", OPTIONAL_TEXT(llc_events[0]),
	  .help = "The event that is counted as references." },
	{ "llc_misses", OPTIONAL_TEXT(llc_events[1]),
	  .help = "The event that is counted as misses." },
	{ COUNT(event_serial), .internal = true, .metric = "events",
	  .help = "Changes of GIDs, links and devices." },
};

const struct rscope_schema rscope_host_schema = { FIELDS(host_fields) };
