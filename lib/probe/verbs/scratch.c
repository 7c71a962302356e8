// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "probe/verbs/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probe/channel.h"
#include "util/clock.h"
#include "util/list.h"

#define QUEUE_DEPTH 2

/* A NIC answers within this, so its times have no interrupt in them. Longer would starve Soft-RoCE.
 */
#define SPINNING_NS 30000

int rscope_verb_fails(struct rscope_error *error, const char *what)
{
	int code = errno ?: EIO;

	return rscope_fail(error, code, "cannot %s (%s); %s", what, strerror(code),
			   code == ENOMEM || code == EPERM
				   ? "raise 'ulimit -l' to a few megabytes"
				   : "'rdmascope doctor' checks the device");
}

int rscope_scratch_open(struct rscope_scratch *scratch, struct ibv_context *context, int access,
			struct rscope_error *error)
{
	const size_t size = RSCOPE_SCRATCH_BYTES;

	*scratch = (struct rscope_scratch){ .memory = aligned_alloc(4096, 2 * size) };
	if (!scratch->memory)
		return rscope_out_of_memory(error);
	memset(scratch->memory, 0, 2 * size);
	scratch->pd = ibv_alloc_pd(context);
	scratch->channel = scratch->pd ? ibv_create_comp_channel(context) : NULL;
	if (!scratch->channel || fcntl(scratch->channel->fd, F_SETFL, O_NONBLOCK))
		return rscope_verb_fails(error, "use the RDMA device");
	scratch->cq =
		ibv_create_cq(context, 2 * QUEUE_DEPTH * RSCOPE_LANES, NULL, scratch->channel, 0);
	if (!scratch->cq)
		return rscope_verb_fails(error, "make a CQ");
	scratch->offered =
		ibv_reg_mr(scratch->pd, scratch->memory, size, IBV_ACCESS_LOCAL_WRITE | access);
	if (scratch->offered)
		scratch->own = ibv_reg_mr(scratch->pd, scratch->memory + size, size,
					  IBV_ACCESS_LOCAL_WRITE);
	return scratch->own ? 0 : rscope_verb_fails(error, "register memory");
}

void rscope_scratch_close(struct rscope_scratch *scratch)
{
	if (scratch->own)
		ibv_dereg_mr(scratch->own);
	if (scratch->offered)
		ibv_dereg_mr(scratch->offered);
	if (scratch->cq)
		ibv_destroy_cq(scratch->cq);
	if (scratch->channel)
		ibv_destroy_comp_channel(scratch->channel);
	if (scratch->pd)
		ibv_dealloc_pd(scratch->pd);
	free(scratch->memory);
	*scratch = (struct rscope_scratch){ 0 };
}

struct ibv_qp_init_attr rscope_scratch_qp(const struct rscope_scratch *scratch)
{
	return (struct ibv_qp_init_attr){
		.send_cq = scratch->cq,
		.recv_cq = scratch->cq,
		.cap = { .max_send_wr = QUEUE_DEPTH,
			 .max_recv_wr = 1,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
	};
}

bool rscope_await_completion(struct rscope_scratch *scratch, struct ibv_wc *completion,
			     uint64_t deadline_ns)
{
	uint64_t spin_ns = rscope_min(rscope_clock(CLOCK_MONOTONIC) + SPINNING_NS, deadline_ns);
	struct ibv_cq *cq;
	void *unused;

	do
		if (ibv_poll_cq(scratch->cq, 1, completion) > 0)
			return true;
	while (rscope_clock(CLOCK_MONOTONIC) < spin_ns);
	while (!ibv_req_notify_cq(scratch->cq, 0)) {
		if (ibv_poll_cq(scratch->cq, 1, completion) > 0)
			return true;
		if (!rscope_await_fd(scratch->channel->fd, POLLIN, deadline_ns) ||
		    ibv_get_cq_event(scratch->channel, &cq, &unused))
			break;
		ibv_ack_cq_events(cq, 1);
		if (ibv_poll_cq(scratch->cq, 1, completion) > 0)
			return true;
	}
	return ibv_poll_cq(scratch->cq, 1, completion) > 0;
}

static int by_time(const void *left, const void *right)
{
	return rscope_compare(*(const uint32_t *)left, *(const uint32_t *)right);
}

void rscope_sum_up_times(uint32_t *times, size_t count, struct rscope_lane_result *result)
{
	result->acknowledged = count;
	if (!count)
		return;
	qsort(times, count, sizeof(*times), by_time);
	result->least_ns = htobe32(times[0]);
	result->median_ns = htobe32(times[count / 2]);
}
