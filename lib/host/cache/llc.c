// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/cache/llc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "host/cache/perf_event.h"
#include "host/owners/process.h"
#include "util/hash.h"
#include "util/sysfs.h"

#define MAX_DESCRIPTORS 8192
#define SPARE_DESCRIPTORS 256 /* for the rest of the program */
#define RETRY_NS (10 * RSCOPE_SECOND)

enum {
	REFERENCES,
	MISSES,
	EVENTS
};

/* A socket or a process. */
struct subject {
	struct rscope_perf_sum sums[EVENTS];
	uint64_t start; /* of the process */
	uint64_t retry_ns;
	bool wanted;
};

struct rscope_llc_counters {
	struct rscope_perf_event events[EVENTS];
	struct rscope_hash sockets;
	struct rscope_hash processes;
	size_t descriptors_left;
	char missing[256];
};

static size_t descriptors_of(const struct subject *subject)
{
	return subject->sums[REFERENCES].counters.count + subject->sums[MISSES].counters.count;
}

static void stop(struct rscope_llc_counters *counters, struct subject *subject)
{
	counters->descriptors_left += descriptors_of(subject);
	for (int event = 0; event < EVENTS; event++)
		rscope_perf_close(&subject->sums[event]);
}

static void forget_all(struct rscope_llc_counters *counters, struct rscope_hash *subjects)
{
	struct subject *subject;

	rscope_hash_for_each(subject, subjects)
		stop(counters, subject);
	rscope_hash_clear(subjects);
}

static struct rscope_llc measure(struct subject *subject, uint64_t now_ns)
{
	for (int event = 0; event < EVENTS; event++)
		rscope_perf_read(&subject->sums[event], now_ns);
	return (struct rscope_llc){ subject->sums[REFERENCES].reading,
				    subject->sums[MISSES].reading };
}

static size_t descriptor_budget(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return rscope_min(rscope_elapsed(SPARE_DESCRIPTORS, limit.rlim_cur), MAX_DESCRIPTORS);
}

void rscope_llc_explain(char *text, size_t size, const char *event, int err)
{
	if (err == -EACCES || err == -EPERM)
		snprintf(
			text, size,
			"no permission to count %s on whole sockets: run as root, or with CAP_PERFMON after 'sysctl kernel.perf_event_paranoid=2'",
			event);
	else if (err == -ENOENT || err == -EOPNOTSUPP || err == -ENODEV || err == -EINVAL)
		snprintf(
			text, size,
			"no PMU here counts %s: give a virtual machine a virtual PMU, or choose events with --llc-references and --llc-misses",
			event);
	else if (err == -EMFILE)
		snprintf(
			text, size,
			"too few descriptors to count %s on every CPU: raise 'ulimit -n' or LimitNOFILE",
			event);
	else
		snprintf(text, size, "perf_event_open cannot count %s: %s", event, strerror(-err));
}

/* Returns false for a CPU that is offline. */
static bool find_socket(int cpu, uint32_t *id)
{
	int topology = rscope_sysfs_open(AT_FDCWD, "/sys/devices/system/cpu/cpu%d/topology", cpu);
	uint64_t number;
	int err = rscope_sysfs_number(topology, "physical_package_id", &number);

	rscope_sysfs_close(topology);
	/* It is -1 where the firmware does not say. */
	*id = err ? 0 : number;
	return !err || err == -ENODATA;
}

static int count_cpu(struct rscope_llc_counters *counters, int cpu, uint32_t socket_id)
{
	struct subject *socket = rscope_hash_find_or_add(&counters->sockets,
							 &(struct rscope_key){ .id = socket_id });
	int err = socket ? 0 : -ENOMEM;

	for (int event = 0; !err && event < EVENTS; event++) {
		size_t before = descriptors_of(socket);

		err = counters->descriptors_left
			      ? rscope_perf_add_cpu(&socket->sums[event], &counters->events[event],
						    cpu)
			      : -EMFILE;
		counters->descriptors_left -= descriptors_of(socket) - before;
		if (err)
			rscope_llc_explain(counters->missing, sizeof(counters->missing),
					   counters->events[event].name, err);
	}
	return err;
}

/* All or none: the sum of some CPUs would pass for a socket's. */
static int count_sockets(struct rscope_llc_counters *counters)
{
	long cpus = sysconf(_SC_NPROCESSORS_CONF);
	uint32_t socket_id;
	int err = 0;

	for (int cpu = 0; !err && cpu < cpus; cpu++)
		if (find_socket(cpu, &socket_id))
			err = count_cpu(counters, cpu, socket_id);
	if (err)
		forget_all(counters, &counters->sockets);
	else if (!counters->sockets.count)
		snprintf(counters->missing, sizeof(counters->missing),
			 "the CPUs' sockets are not known: mount sysfs on /sys");
	return err == -ENOMEM ? err : 0;
}

static void count_process(struct rscope_llc_counters *counters, struct subject *process,
			  uint32_t pid)
{
	for (int event = 0; event < EVENTS; event++)
		rscope_perf_add_process(&process->sums[event], &counters->events[event], pid,
					counters->descriptors_left / EVENTS);
	counters->descriptors_left -= descriptors_of(process);
}

static int refresh_process(struct rscope_llc_counters *counters, struct rscope_process *shown,
			   uint64_t now_ns)
{
	uint32_t pid = shown->owner.pid;
	struct subject *process =
		rscope_hash_find_or_add(&counters->processes, &(struct rscope_key){ .id = pid });
	uint64_t start = rscope_thread_start(pid);

	if (!process)
		return -ENOMEM;
	if (start && start != process->start) {
		stop(counters, process);
		*process = (struct subject){ .start = start };
	}
	if (start && !descriptors_of(process) && now_ns >= process->retry_ns) {
		count_process(counters, process, pid);
		process->retry_ns = now_ns + RETRY_NS;
	}
	process->wanted = true;
	shown->llc = measure(process, now_ns);
	return 0;
}

static int refresh_processes(struct rscope_llc_counters *counters, struct rscope_snapshot *snapshot)
{
	struct rscope_host *host = &snapshot->host;
	struct subject *process;
	int err = 0;

	for (size_t i = 0; !err && i < host->processes.count; i++)
		if (host->processes.items[i].owner.pid)
			err = refresh_process(counters, &host->processes.items[i],
					      snapshot->now_ns);
	rscope_hash_for_each(process, &counters->processes) {
		if (process->wanted) {
			process->wanted = false;
			continue;
		}
		stop(counters, process);
		rscope_hash_remove(&counters->processes, process);
	}
	return err;
}

static int by_id(const void *a, const void *b)
{
	const struct rscope_socket *one = a, *other = b;

	return rscope_compare(one->id, other->id);
}

int rscope_llc_refresh(struct rscope_llc_counters *counters, struct rscope_snapshot *snapshot)
{
	struct rscope_host *host = &snapshot->host;
	struct subject *socket;

	snprintf(host->llc_missing, sizeof(host->llc_missing), "%s", counters->missing);
	for (int event = 0; event < EVENTS; event++)
		snprintf(host->llc_events[event], sizeof(host->llc_events[event]), "%s",
			 counters->events[event].name);
	host->sockets.count = 0;
	rscope_hash_for_each(socket, &counters->sockets) {
		struct rscope_socket *shown = rscope_list_add(&host->sockets);

		if (!shown)
			return -ENOMEM;
		shown->id = rscope_hash_key(socket)->id;
		shown->llc = measure(socket, snapshot->now_ns);
	}
	rscope_list_sort(&host->sockets, by_id);
	return refresh_processes(counters, snapshot);
}

int rscope_llc_open(const char *references, const char *misses,
		    struct rscope_llc_counters **counters, struct rscope_error *error)
{
	struct rscope_llc_counters *opened = calloc(1, sizeof(*opened));
	int err;

	*counters = NULL;
	if (!opened)
		return rscope_out_of_memory(error);
	rscope_hash_init(&opened->sockets, sizeof(struct subject));
	rscope_hash_init(&opened->processes, sizeof(struct subject));
	opened->descriptors_left = descriptor_budget();
	err = rscope_perf_event_named(references ?: "cache-references", &opened->events[REFERENCES],
				      error);
	if (!err)
		err = rscope_perf_event_named(misses ?: RSCOPE_LLC_MISSES, &opened->events[MISSES],
					      error);
	if (!err && count_sockets(opened))
		err = rscope_out_of_memory(error);
	if (err)
		rscope_llc_close(opened);
	else
		*counters = opened;
	return err;
}

void rscope_llc_close(struct rscope_llc_counters *counters)
{
	if (!counters)
		return;
	forget_all(counters, &counters->sockets);
	forget_all(counters, &counters->processes);
	free(counters);
}
