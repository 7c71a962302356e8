// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/joining/events.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "util/clock.h"
#include "verbs/last_error.h"

uint64_t rscope_deadline_after(int timeout_ms)
{
	return timeout_ms < 0 ? UINT64_MAX : rscope_clock(CLOCK_MONOTONIC) + timeout_ms * RSCOPE_MS;
}

struct rdma_event_channel *rscope_open_cm(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	int err = errno;

	if (channel)
		fcntl(channel->fd, F_SETFL, O_NONBLOCK);
	else
		rscope_refuse(err, "cannot open the RDMA CM: %s; run 'modprobe rdma_ucm'",
			      strerror(err));
	return channel;
}

bool rscope_next_cm_event(struct rdma_event_channel *channel, uint64_t deadline_ns,
			  struct rscope_cm_event *event)
{
	struct rdma_cm_event *got;

	while (rdma_get_cm_event(channel, &got)) {
		uint64_t left_ns = rscope_elapsed(rscope_clock(CLOCK_MONOTONIC), deadline_ns);
		struct timespec left = rscope_timespec(left_ns);

		if (!left_ns || errno != EAGAIN)
			return false;
		ppoll(&(struct pollfd){ channel->fd, POLLIN, 0 }, 1,
		      deadline_ns == UINT64_MAX ? NULL : &left, NULL);
	}
	*event = (struct rscope_cm_event){ got->event, got->status, got->id, { 0 } };
	if (got->param.conn.private_data)
		memcpy(event->data, got->param.conn.private_data, got->param.conn.private_data_len);
	rdma_ack_cm_event(got);
	return true;
}
