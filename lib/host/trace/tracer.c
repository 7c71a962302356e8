// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/trace/tracer.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include "host/trace/traced.h"
#include "util/capability.h"
#include "util/descriptor.h"
#include "util/thread.h"

/* Having every QP told of again is itself a burst of records. */
#define ROUND_NS (2 * RSCOPE_GONE_QP_NS)

/* A flood of records must not keep the lock from the snapshot. More than the ring holds. */
#define MOST_AT_ONCE 32768
#define GATHER_MS 5

struct rscope_tracer {
	struct rscope_keeper *keeper;
	bool owns_keeper;
	bool verbose;
	int err; /* why it could not start */
	struct ring_buffer *ring;
	pthread_t reader;
	bool is_reading;
	int stop_fd;
	pthread_mutex_t lock; /* of the ring and of what is traced */
	struct rscope_traced traced;
	unsigned int taken;
	uint64_t lost_by_round;
	uint64_t round;
	uint64_t round_due_ns;
	uint64_t warned[3];
};

static int take_record(void *context, void *bytes, size_t size)
{
	struct rscope_tracer *tracer = context;

	rscope_traced_add(&tracer->traced, bytes, size);
	return ++tracer->taken < MOST_AT_ONCE ? 0 : -EAGAIN;
}

static void drain(struct rscope_tracer *tracer)
{
	tracer->taken = 0;
	ring_buffer__consume(tracer->ring);
}

/* A job that starts makes more records than the ring could hold between two snapshots. */
static void *read_ring(void *context)
{
	struct rscope_tracer *tracer = context;
	struct pollfd waits[] = {
		{ tracer->stop_fd, POLLIN, 0 },
		{ rscope_loader_map_fd(tracer->keeper->loader, RSCOPE_RECORDS_MAP), POLLIN, 0 }
	};

	while (!waits[0].revents) {
		poll(waits, RSCOPE_ARRAY_SIZE(waits), -1);
		pthread_mutex_lock(&tracer->lock);
		drain(tracer);
		pthread_mutex_unlock(&tracer->lock);
		poll(waits, 1, GATHER_MS);
	}
	return NULL;
}

struct rscope_tracer *rscope_tracer_new(struct rscope_keeper *keeper, bool verbose)
{
	struct rscope_tracer *tracer = calloc(1, sizeof(*tracer));

	if (!tracer)
		return NULL;
	tracer->keeper = keeper;
	tracer->owns_keeper = !keeper;
	tracer->verbose = verbose;
	tracer->stop_fd = -1;
	pthread_mutex_init(&tracer->lock, NULL);
	rscope_traced_init(&tracer->traced);
	return tracer;
}

void rscope_tracer_free(struct rscope_tracer *tracer)
{
	if (!tracer)
		return;
	if (tracer->is_reading) {
		eventfd_write(tracer->stop_fd, 1);
		pthread_join(tracer->reader, NULL);
	}
	rscope_close_if_open(&tracer->stop_fd);
	ring_buffer__free(tracer->ring);
	if (tracer->owns_keeper)
		rscope_keeper_free(tracer->keeper);
	rscope_traced_clear(&tracer->traced);
	pthread_mutex_destroy(&tracer->lock);
	free(tracer);
}

/* Returns 0 or an errno. */
static int start(struct rscope_tracer *tracer)
{
	int err;

	if (!tracer->keeper && !rscope_is_capable(CAP_SYS_ADMIN))
		return EPERM;
	tracer->keeper = tracer->keeper ?: rscope_keeper_start(tracer->verbose);
	if (!tracer->keeper)
		return errno;
	tracer->ring =
		ring_buffer__new(rscope_loader_map_fd(tracer->keeper->loader, RSCOPE_RECORDS_MAP),
				 take_record, tracer, NULL);
	if (!tracer->ring)
		return errno;
	tracer->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (tracer->stop_fd < 0)
		return errno;
	err = rscope_start_thread(&tracer->reader, read_ring, tracer);
	tracer->is_reading = !err;
	return err;
}

void rscope_tracer_follow(struct rscope_tracer *tracer, struct rscope_host *host)
{
	struct rscope_trace_gaps gaps = {
		"nothing is traced until the RDMA stack is loaded ('modprobe ib_core')"
	};

	if (!tracer->is_reading && !tracer->err && rscope_has_rdma_core())
		tracer->err = start(tracer);
	if (tracer->is_reading)
		rscope_keeper_follow(tracer->keeper, &gaps);
	else if (tracer->err == EPERM)
		snprintf(
			gaps.text, sizeof(gaps.text),
			"as root, tracing would add each QP's peer and path, its events, and failed verbs and connections");
	else if (tracer->err)
		snprintf(
			gaps.text, sizeof(gaps.text),
			"nothing is traced: the hooks cannot be started (%s); they take Linux 6.1 or later",
			strerror(tracer->err));
	snprintf(host->tracing_missing, sizeof(host->tracing_missing), "%s", gaps.text);
}

static uint64_t recover_from_loss(struct rscope_tracer *tracer, uint64_t now_ns)
{
	int fd = rscope_loader_map_fd(tracer->keeper->loader, RSCOPE_COUNTS_MAP);
	uint64_t lost = 0;

	bpf_map_lookup_elem(fd, &(__u32){ RSCOPE_LOST_RECORDS }, &lost);
	if (lost > tracer->lost_by_round && now_ns >= tracer->round_due_ns) {
		tracer->round++;
		tracer->lost_by_round = lost;
		tracer->round_due_ns = now_ns + ROUND_NS;
		rscope_doubt_traced_qps(&tracer->traced.qps, now_ns);
		bpf_map_update_elem(fd, &(__u32){ RSCOPE_TRACE_ROUND }, &tracer->round, BPF_ANY);
	}
	return lost;
}

/* Each is said at once, and again whenever it has grown tenfold. */
static void warn_of_limits(struct rscope_tracer *tracer, uint64_t lost,
			   struct rscope_snapshot *snapshot)
{
	const struct {
		uint64_t count;
		const char *noun;
		const char *fate;
	} limits[RSCOPE_ARRAY_SIZE(tracer->warned)] = {
		{ lost + tracer->traced.qps.left_out, "record",
		  "lost for want of room, so QPs, events or failures may be missing" },
		{ tracer->traced.qps.forgotten, "destroyed QP",
		  "forgotten early, to make room for later ones" },
		{ tracer->traced.failures.forgotten, "failure",
		  "forgotten, to make room for later ones" },
	};

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(limits); i++) {
		if (!limits[i].count || limits[i].count < 10 * tracer->warned[i])
			continue;
		tracer->warned[i] = limits[i].count;
		rscope_snapshot_warn(snapshot, "tracing: %s %s",
				     rscope_count_text(limits[i].count, limits[i].noun).s,
				     limits[i].fate);
	}
}

int rscope_tracer_refresh(struct rscope_tracer *tracer, struct rscope_snapshot *snapshot)
{
	int err;

	if (!tracer->is_reading)
		return 0;
	if (*snapshot->host.tracing_missing)
		rscope_snapshot_warn(snapshot, "%s", snapshot->host.tracing_missing);
	pthread_mutex_lock(&tracer->lock);
	drain(tracer);
	warn_of_limits(tracer, recover_from_loss(tracer, snapshot->now_ns), snapshot);
	err = rscope_traced_show(&tracer->traced, snapshot);
	pthread_mutex_unlock(&tracer->lock);
	return err;
}
