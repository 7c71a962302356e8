// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/cache/perf_event.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

bool rscope_perf_scale(struct rscope_perf_sample *last, const struct rscope_perf_sample *now,
		       uint64_t *gain)
{
	uint64_t enabled_ns = rscope_elapsed(last->enabled_ns, now->enabled_ns);
	uint64_t running_ns = rscope_elapsed(last->running_ns, now->running_ns);

	*gain = rscope_elapsed(last->value, now->value);
	if (enabled_ns && !running_ns) {
		*gain = 0;
		return false;
	}
	if (running_ns < enabled_ns) {
		__uint128_t scaled = (__uint128_t)*gain * enabled_ns / running_ns;

		*gain = scaled > UINT64_MAX ? UINT64_MAX : scaled;
	}
	*last = *now;
	return true;
}

static int add(struct rscope_perf_sum *sum, struct perf_event_attr *attr, pid_t thread, int cpu)
{
	struct rscope_perf_counter *counter;
	int fd;

	attr->size = sizeof(*attr);
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	fd = syscall(SYS_perf_event_open, attr, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -errno;
	counter = rscope_list_add(&sum->counters);
	if (!counter) {
		close(fd);
		return -ENOMEM;
	}
	counter->fd = fd;
	return 0;
}

int rscope_perf_add_cpu(struct rscope_perf_sum *sum, const struct rscope_perf_event *event, int cpu)
{
	struct perf_event_attr attr = event->attr;

	/* On each of its CPUs, a shared counter would be counted many times over. */
	if (CPU_COUNT(&event->readers) && !CPU_ISSET(cpu, &event->readers))
		return 0;
	return add(sum, &attr, -1, cpu);
}

int rscope_perf_add_thread(struct rscope_perf_sum *sum, const struct rscope_perf_event *event,
			   pid_t thread)
{
	struct perf_event_attr attr = event->attr;
	int err;

	attr.inherit = attr.inherit_thread = 1;
	err = add(sum, &attr, thread, -1);
	/* Before Linux 5.13, child processes cannot be left out. */
	if (err == -EINVAL) {
		attr.inherit_thread = 0;
		err = add(sum, &attr, thread, -1);
	}
	/* At perf_event_paranoid 2, users may count their own processes outside the kernel. */
	if (err == -EACCES) {
		attr.exclude_kernel = attr.exclude_hv = 1;
		err = add(sum, &attr, thread, -1);
	}
	return err;
}

static int is_thread(const struct dirent *entry)
{
	return *entry->d_name != '.';
}

void rscope_perf_add_process(struct rscope_perf_sum *sum, const struct rscope_perf_event *event,
			     uint32_t pid, size_t most)
{
	struct dirent **threads;
	char path[32];
	int count, err;

	/* Listed first: a thread that had already inherited a counter would be counted twice. */
	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	count = scandir(path, &threads, is_thread, NULL);
	if (count < 0)
		return;
	err = (size_t)count > most ? -EMFILE : 0;
	for (int i = 0; i < count; i++) {
		if (!err)
			err = rscope_perf_add_thread(sum, event,
						     strtol(threads[i]->d_name, NULL, 10));
		if (err == -ESRCH)
			err = 0;
		free(threads[i]);
	}
	free(threads);
	if (err)
		rscope_perf_close(sum);
}

void rscope_perf_read(struct rscope_perf_sum *sum, uint64_t now_ns)
{
	struct rscope_reading *reading = &sum->reading;
	uint64_t gained = 0, elapsed_ns = rscope_elapsed(sum->read_ns, now_ns);
	bool measured = false;

	if (!sum->counters.count)
		return;
	for (size_t i = 0; i < sum->counters.count; i++) {
		struct rscope_perf_counter *counter = &sum->counters.items[i];
		struct rscope_perf_sample sample;
		uint64_t gain;

		if (read(counter->fd, &sample, sizeof(sample)) == sizeof(sample) &&
		    rscope_perf_scale(&counter->last, &sample, &gain)) {
			gained += gain;
			measured = true;
		}
	}
	reading->state = measured ? RSCOPE_COUNTING : RSCOPE_UNREADABLE;
	reading->per_second = NAN;
	if (!measured)
		return;
	reading->total += gained;
	if (sum->read_ns) {
		reading->gained += gained;
		if (elapsed_ns)
			reading->per_second = (double)gained * 1e9 / (double)elapsed_ns;
	}
	sum->read_ns = now_ns;
}

void rscope_perf_close(struct rscope_perf_sum *sum)
{
	for (size_t i = 0; i < sum->counters.count; i++)
		close(sum->counters.items[i].fd);
	free(sum->counters.items);
	*sum = (struct rscope_perf_sum){ 0 };
}
