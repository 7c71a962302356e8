// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A source that is this host: its RDMA devices' counters, and the engine on whatever hooks help. */
#include <errno.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/timerfd.h>

#include "host/cache/llc.h"
#include "host/owners/census.h"
#include "host/owners/owners.h"
#include "host/ports/ports.h"
#include "host/trace/tracer.h"
#include "host/work/traces.h"
#include "source/capture/native.h"
#include "source/live/coverage.h"
#include "source/source.h"
#include "util/clock.h"

/* Less than this is the time between two readings, and must not make one moment print differently.
 */
#define CLOCK_STEP_NS 100000000

/* sysfs serves a device's counters from a cache for 10 ms, rounded up to the kernel's ticks. */
#define COUNTER_CACHE_NS (25 * RSCOPE_MS)

struct live {
	struct rscope_source source;
	const struct rscope_source_options *options;
	struct rscope_ports *ports;
	struct rscope_owners *owners;
	struct rscope_tracer *tracer; /* NULL if tracing is off */
	struct rscope_traces *traces; /* or NULL */
	struct rscope_llc_counters *llc;
	struct rscope_native *no_packets; /* empty tables, until the kernel's are needed */
	struct rscope_kernel *kernel;
	struct rscope_hooks *hooks;
	struct rscope_coverage *coverage;
	RSCOPE_LIST(const char *) found; /* the netdevs of software devices */
	bool hooks_refused;
};

/* They tell whether this host is a flow's requester, its responder, or only on the way. */
static void learn_addresses(struct rscope_hash *addresses)
{
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return;
	rscope_hash_clear(addresses);
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
		struct rscope_key key = { 0 };

		if (family == AF_INET)
			rscope_addr_set_ipv4(
				&key.src, ((struct sockaddr_in *)each->ifa_addr)->sin_addr.s_addr);
		else if (family == AF_INET6)
			memcpy(&key.src, &((struct sockaddr_in6 *)each->ifa_addr)->sin6_addr,
			       sizeof(key.src));
		else
			continue;
		rscope_hash_find_or_add(addresses, &key);
	}
	freeifaddrs(all);
}

static const struct rscope_owner *find_owner(void *context, const struct rscope_flow *flow)
{
	const struct live *live = context;

	return rscope_owners_find(live->owners, &live->source.snapshot, flow);
}

static int load_engine(struct live *live, struct rscope_error *error)
{
	const struct rscope_source_options *options = live->options;
	unsigned int flags = (options->hooks.xdp ? RSCOPE_LOAD_XDP : 0) |
			     (options->verbose ? RSCOPE_LOAD_VERBOSE : 0);
	struct rscope_source *source = &live->source;
	int err = rscope_kernel_load(&options->engine, flags, &live->kernel, error);

	err = err
		      ?: rscope_hooks_new(&options->hooks, live->kernel, &source->snapshot,
					  &live->hooks, error);
	live->hooks_refused = err;
	if (err)
		return err;
	source->kernel = live->kernel;
	source->collector.tables = rscope_kernel_tables(live->kernel);
	source->snapshot.counters_only = false;
	return 0;
}

static int find_software_netdevs(struct live *live)
{
	const struct rscope_host *host = &live->source.snapshot.host;

	live->found.count = 0;
	for (size_t i = 0; i < host->ports.count && live->options->host.own_sysfs; i++) {
		const char **name;

		if (!host->ports.items[i].software || !*host->ports.items[i].netdev)
			continue;
		name = rscope_list_add(&live->found);
		if (!name)
			return -ENOMEM;
		*name = host->ports.items[i].netdev;
	}
	return 0;
}

/* The interfaces that were named, or else those where hooks see a local device's packets. */
static int follow_interfaces(struct live *live, struct rscope_error *error)
{
	const struct rscope_hook_options *named = &live->options->hooks;
	const char *const *names = named->interfaces;
	size_t count = named->interface_count;
	int err = 0;

	if (live->options->no_hooks)
		return 0;
	if (!count) {
		if (find_software_netdevs(live))
			return rscope_out_of_memory(error);
		names = live->found.items;
		count = live->found.count;
	}
	if (count && !live->hooks && !live->hooks_refused)
		err = load_engine(live, error);
	if (!live->hooks)
		return err;
	err = rscope_hooks_follow(live->hooks, names, count, error);
	rscope_kernel_set_observing(live->kernel, true);
	return err;
}

static void warn_of_hooks(struct live *live, int err, const struct rscope_error *error)
{
	if (err == -EPERM && !live->options->hooks.interface_count)
		rscope_snapshot_warn(
			&live->source.snapshot,
			"showing counters only; as root, hooks would add each QP's RTT and losses");
	else if (err)
		rscope_snapshot_warn(&live->source.snapshot, "%s", error->text);
}

static int read_host(struct live *live, struct rscope_error *error)
{
	struct rscope_snapshot *snapshot = &live->source.snapshot;
	int64_t offset_ns;

	if (live->tracer)
		rscope_tracer_follow(live->tracer, &snapshot->host);
	/* The programs read this clock too, which never steps. */
	snapshot->now_ns = rscope_clock(CLOCK_MONOTONIC);
	offset_ns = (int64_t)(rscope_clock(CLOCK_REALTIME) - snapshot->now_ns);
	if (llabs(offset_ns - snapshot->wall_offset_ns) > CLOCK_STEP_NS)
		snapshot->wall_offset_ns = offset_ns;
	snapshot->host.failed_verbs.count = snapshot->host.failed_connects.count = 0;
	if (rscope_ports_refresh(live->ports, snapshot) ||
	    rscope_owners_refresh(live->owners, snapshot) ||
	    (live->tracer && rscope_tracer_refresh(live->tracer, snapshot)) ||
	    (live->traces && rscope_traces_refresh(live->traces, snapshot)) ||
	    rscope_list_processes(&snapshot->host) ||
	    (live->llc && rscope_llc_refresh(live->llc, snapshot)))
		return rscope_out_of_memory(error);
	return 0;
}

static int judge_coverage(struct live *live, struct rscope_error *error)
{
	struct rscope_collector *collector = &live->source.collector;
	int err;

	if (live->kernel)
		learn_addresses(&collector->standpoint.local_addresses);
	err = rscope_coverage_judge(live->coverage, live->hooks, collector->tables);
	if (err)
		return rscope_fail(error, -err, "cannot read the flow table: %s", strerror(-err));
	return 0;
}

/* Reads the counters again with the hooks on, so that the first interval can be judged too. */
static int start_coverage(struct live *live, struct rscope_error *error)
{
	struct timespec cache_life = rscope_timespec(COUNTER_CACHE_NS);
	int err = judge_coverage(live, error);

	if (err || !rscope_coverage_lacks_baseline(live->coverage))
		return err;
	nanosleep(&cache_life, NULL);
	return read_host(live, error) ?: judge_coverage(live, error);
}

static int refresh(struct rscope_source *source, struct rscope_error *error)
{
	struct live *live = (struct live *)source;
	struct rscope_error trouble;
	int err = read_host(live, error);

	if (err)
		return err;
	warn_of_hooks(live, follow_interfaces(live, &trouble), &trouble);
	if (live->kernel && source->snapshot.ended)
		rscope_kernel_set_observing(live->kernel, false);
	err = judge_coverage(live, error);
	if (err)
		return err;
	source->collector.options.idle_ns = live->options->collector.idle_ns;
	return rscope_source_collect(source, error);
}

static void release(struct rscope_source *source)
{
	struct live *live = (struct live *)source;

	rscope_traces_close(live->traces);
	rscope_tracer_free(live->tracer);
	rscope_coverage_free(live->coverage);
	rscope_hooks_free(live->hooks);
	rscope_kernel_free(live->kernel);
	rscope_native_free(live->no_packets);
	if (live->llc)
		rscope_llc_close(live->llc);
	if (live->owners)
		rscope_owners_free(live->owners);
	if (live->ports)
		rscope_ports_free(live->ports);
	free(live->found.items);
}

static int arm_end(struct rscope_source *source, struct rscope_moment until,
		   struct rscope_error *error)
{
	bool absolute = until.kind == RSCOPE_ABSOLUTE;
	struct itimerspec when = { 0 };

	source->done_fd = timerfd_create(absolute ? CLOCK_REALTIME : CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (until.kind != RSCOPE_UNSET)
		when.it_value = rscope_timespec(rscope_max(until.ns, 1));
	if (source->done_fd < 0 ||
	    timerfd_settime(source->done_fd, absolute ? TFD_TIMER_ABSTIME : 0, &when, NULL))
		return rscope_fail(error, errno, "cannot set a timer: %m");
	return 0;
}

static int open_tracer(struct live *live, struct rscope_error *error)
{
	const struct rscope_host_options *options = &live->options->host;
	struct rscope_host *host = &live->source.snapshot.host;

	if (options->no_tracing || !options->own_sysfs) {
		snprintf(host->tracing_missing, sizeof(host->tracing_missing), "tracing is off, %s",
			 options->no_tracing ? "by --no-tracing"
					     : "since --sysfs is not this kernel's");
		return 0;
	}
	live->tracer = rscope_tracer_new(options->keeper, live->options->verbose);
	return live->tracer ? 0 : rscope_out_of_memory(error);
}

static int open_host(struct live *live, struct rscope_error *error)
{
	const struct rscope_source_options *options = live->options;
	const struct rscope_host_options *host = &options->host;
	struct rscope_source *source = &live->source;

	live->ports = rscope_ports_new(host->sysfs);
	live->owners = rscope_owners_new();
	live->no_packets = rscope_native_new(&(struct rscope_engine_options){ .max_flows = 1 });
	live->coverage = rscope_coverage_new(&source->snapshot,
					     &source->collector.standpoint.local_addresses);
	if (!live->ports || !live->owners || !live->no_packets || !live->coverage)
		return rscope_out_of_memory(error);
	rscope_collector_init(&source->collector, &options->collector,
			      rscope_native_tables(live->no_packets), &source->snapshot);
	source->collector.standpoint.find_owner = find_owner;
	source->collector.standpoint.context = live;
	if (host->traces && host->own_sysfs)
		live->traces = rscope_traces_open_for_host();
	if (!host->llc) {
		snprintf(source->snapshot.host.llc_missing,
			 sizeof(source->snapshot.host.llc_missing), "not counted by this command");
		return 0;
	}
	return rscope_llc_open(host->llc_references, host->llc_misses, &live->llc, error);
}

static void warn_of_blind_spots(struct live *live)
{
	struct rscope_snapshot *snapshot = &live->source.snapshot;

	if (*snapshot->host.devices_missing)
		rscope_snapshot_warn(snapshot, "%s", snapshot->host.devices_missing);
	else if (!live->options->hooks.interface_count && !snapshot->host.ports.count)
		rscope_snapshot_warn(
			snapshot,
			"no RDMA device under %s/class/infiniband yet; 'rdmascope doctor' says more, and -i IFACE watches traffic that passes through",
			live->options->host.sysfs);
	for (size_t i = 0; i < snapshot->host.ports.count; i++) {
		const struct rscope_port *port = &snapshot->host.ports.items[i];

		if (!port->software && rscope_hooks_are_on(live->hooks, port->netdev))
			rscope_snapshot_warn(
				snapshot,
				"%s is a hardware NIC, so hooks on %s see none of its RDMA traffic; its counters are shown",
				port->device, port->netdev);
	}
}

int rscope_open_live(const struct rscope_source_options *options, struct rscope_source **opened,
		     struct rscope_error *error)
{
	static const struct rscope_source_ops ops = { .refresh = refresh, .release = release };
	struct live *live = calloc(1, sizeof(*live));
	struct rscope_source *source;
	int err;

	if (!live)
		return rscope_out_of_memory(error);
	source = *opened = &live->source;
	source->ops = &ops;
	source->done_fd = -1;
	source->snapshot.live = source->snapshot.counters_only = source->snapshot.host.present =
		true;
	live->options = options;
	err = open_host(live, error) ?: open_tracer(live, error) ?: read_host(live, error);
	if (err)
		return err;
	err = follow_interfaces(live, error);
	if (err && options->hooks.interface_count)
		return err;
	warn_of_hooks(live, err, error);
	warn_of_blind_spots(live);
	source->snapshot.start_ns = rscope_clock(CLOCK_MONOTONIC);
	return start_coverage(live, error) ?: arm_end(source, options->until, error);
}
