// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/controller.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "control/parts.h"
#include "util/clock.h"

#define SHORTEST_TICK_NS RSCOPE_MS
#define HOUSEKEEPING_NS (500 * RSCOPE_MS)
#define MESSAGES_AT_A_TIME 256

struct rscope_controller {
	pthread_t thread;
	bool started;
	int stop_fd;

	/* The thread holds this except while it waits. It guards the rest. */
	pthread_mutex_t lock;
	struct rscope_control_parts parts;
	uint64_t stepped_ns;
	uint64_t step_ns;
	uint64_t housekeeping_ns;
};

static void take_messages(struct rscope_control_parts *parts, uint64_t now_ns)
{
	struct rscope_peer_message message;
	int result = 0;

	for (int i = 0; i < MESSAGES_AT_A_TIME && result >= 0; i++) {
		result = rscope_channel_receive(&parts->channel, &message);
		if (result > 0)
			rscope_parts_receive(parts, &message, now_ns);
	}
}

static void step(struct rscope_controller *controller, uint64_t now_ns)
{
	struct rscope_control_parts *parts = &controller->parts;
	uint64_t tick_ns;

	parts->inflows.pool.llc_misses =
		rscope_misses_read(&parts->misses, &parts->clients, now_ns);
	tick_ns = rscope_min(rscope_inflows_step(&parts->inflows, now_ns),
			     rscope_outflows_step(&parts->outflows, now_ns));
	controller->stepped_ns = now_ns;
	controller->step_ns =
		now_ns + rscope_max(rscope_min(tick_ns, HOUSEKEEPING_NS), SHORTEST_TICK_NS);
}

/* Returns how long it can wait for the next thing to do. */
static uint64_t handle_events(struct rscope_controller *controller, bool requests, bool messages)
{
	struct rscope_control_parts *parts = &controller->parts;
	uint64_t now_ns = rscope_clock(CLOCK_MONOTONIC), groups_ns;

	if (requests)
		rscope_clients_serve(&parts->clients);
	if (messages)
		take_messages(parts, now_ns);
	/* A new QP's first grant, or a first report of posts, must not wait out an idle spell. */
	if (parts->inflows.changed ||
	    (messages && controller->step_ns - controller->stepped_ns >= HOUSEKEEPING_NS))
		controller->step_ns = controller->stepped_ns + SHORTEST_TICK_NS;
	if (now_ns >= controller->housekeeping_ns) {
		rscope_parts_housekeeping(parts, now_ns);
		controller->housekeeping_ns = now_ns + HOUSEKEEPING_NS;
	}
	if (now_ns >= controller->step_ns)
		step(controller, now_ns);
	groups_ns =
		now_ns + rscope_min(rscope_groups_step(&parts->groups, now_ns), HOUSEKEEPING_NS);
	return rscope_elapsed(rscope_clock(CLOCK_MONOTONIC),
			      rscope_min(groups_ns, rscope_min(controller->step_ns,
							       controller->housekeeping_ns)));
}

static void *run(void *context)
{
	struct rscope_controller *controller = context;
	struct pollfd stop = { controller->stop_fd, POLLIN, 0 };
	struct pollfd waits[] = { stop,
				  { controller->parts.clients.listener.epoll, POLLIN, 0 },
				  { controller->parts.channel.fd, POLLIN, 0 } };

	while (!waits[0].revents) {
		struct timespec wait;

		pthread_mutex_lock(&controller->lock);
		wait = rscope_timespec(
			handle_events(controller, waits[1].revents, waits[2].revents));
		pthread_mutex_unlock(&controller->lock);
		ppoll(waits, RSCOPE_ARRAY_SIZE(waits), &wait, NULL);
	}
	return NULL;
}

int rscope_controller_refresh(struct rscope_controller *controller,
			      struct rscope_snapshot *snapshot, int streams_fd,
			      struct rscope_error *error)
{
	int err;

	pthread_mutex_lock(&controller->lock);
	err = rscope_links_follow(&controller->parts.links, snapshot, streams_fd, error);
	if (!err && !controller->started)
		rscope_parts_take_over(&controller->parts);
	if (!err && rscope_parts_report(&controller->parts, &snapshot->control))
		err = rscope_out_of_memory(error);
	pthread_mutex_unlock(&controller->lock);
	if (err || controller->started)
		return err;
	err = pthread_create(&controller->thread, NULL, run, controller);
	controller->started = !err;
	return err ? rscope_fail(error, err, "cannot start a thread: %s", strerror(err)) : 0;
}

int rscope_controller_open(const struct rscope_control_options *options,
			   struct rscope_controller **opened, struct rscope_error *error)
{
	struct rscope_controller *controller = calloc(1, sizeof(*controller));
	int err;

	if (!controller)
		return rscope_out_of_memory(error);
	controller->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	err = rscope_parts_open(&controller->parts, options, error);
	controller->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (!err && controller->stop_fd < 0)
		err = rscope_fail(error, errno, "cannot make an eventfd: %m");
	if (err)
		rscope_controller_close(controller);
	else
		*opened = controller;
	return err;
}

void rscope_controller_close(struct rscope_controller *controller)
{
	if (!controller)
		return;
	if (controller->started) {
		eventfd_write(controller->stop_fd, 1);
		pthread_join(controller->thread, NULL);
		rscope_parts_hand_over(&controller->parts);
	}
	rscope_parts_close(&controller->parts);
	rscope_close_if_open(&controller->stop_fd);
	free(controller);
}
