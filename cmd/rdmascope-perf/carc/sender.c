// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A sender that posts as fast as it may, until the consumer says to stop. */
#include <endian.h>
#include <inttypes.h>

#include "../common/rc.h"
#include "carc.h"
#include "util/pattern.h"

#define BATCH 16
#define LISTEN_PERIOD_NS (10 * RSCOPE_MS)

struct sender {
	struct channel channel;
	struct rc_device device;
	struct rscope_agent *agent;

	/* Of the current run. */
	struct plan plan;
	struct ibv_mr *buffers;
	struct rc_qp rc;
	struct rscope_credits *credits;
	uint64_t posted;
	struct outcome outcome;
};

static void post(struct sender *sender)
{
	const struct plan *plan = &sender->plan;
	uint64_t sequence = sender->posted++;
	char *message = (char *)sender->buffers->addr + sequence % carc.depth * plan->size;
	struct message_header header = { htole64(sequence), htole64(now_ns()) };
	struct ibv_sge whole = { (uintptr_t)message, plan->size, sender->buffers->lkey };
	struct ibv_send_wr *refused, request = {
		.sg_list = &whole,
		.num_sge = 1,
		.opcode = plan->write ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(sequence),
		.wr.rdma = { sender->rc.remote.buffer + sequence % plan->slots * plan->size,
			     sender->rc.remote.rkey },
	};

	memcpy(message, &header, sizeof(header));
	rscope_pattern_fill(message + sizeof(header), plan->size - sizeof(header),
			    message_seed(plan->sender, sequence));
	if (sender->credits && rscope_take_credits(sender->credits, request.opcode, plan->size, 0))
		refuse("%s", rscope_last_error());
	rc_check(ibv_post_send(sender->rc.qp, &request, &refused), "post a message");
}

static int reap(struct sender *sender)
{
	struct ibv_wc completions[BATCH];
	int count = rc_poll(&sender->device, completions, BATCH);

	for (int i = 0; i < count && !sender->outcome.status; i++) {
		sender->outcome.status = completions[i].status;
		sender->outcome.completed += !completions[i].status;
	}
	return count;
}

static void send_until_told(struct sender *sender)
{
	uint64_t deadline_ns = now_ns() + sender->plan.duration_ns + PATIENCE_NS, listen_ns = 0;

	while (!sender->outcome.status && now_ns() < deadline_ns) {
		if (now_ns() >= listen_ns) {
			if (channel_has_message(&sender->channel))
				break;
			listen_ns = now_ns() + LISTEN_PERIOD_NS;
		}
		if (sender->posted - sender->outcome.completed < carc.depth)
			post(sender);
		else if (!reap(sender))
			rc_wait(&sender->device, NULL, listen_ns);
	}
	channel_receive_by(&sender->channel, STOP, NULL, 0, deadline_ns);
}

/* Some devices retry for ever, so silence counts as the timeout that it is. */
static void await_outstanding(struct sender *sender)
{
	uint64_t deadline_ns = now_ns() + PATIENCE_NS / 2;

	while (!sender->outcome.status && sender->outcome.completed < sender->posted) {
		if (reap(sender))
			deadline_ns = now_ns() + PATIENCE_NS / 2;
		else if (now_ns() >= deadline_ns || channel_has_message(&sender->channel))
			sender->outcome.status = IBV_WC_RESP_TIMEOUT_ERR;
		else
			rc_wait(&sender->device, &sender->channel, deadline_ns);
	}
}

static void prepare(struct sender *sender)
{
	const struct plan *plan = &sender->plan;

	/* The other senders may be a long time coming. */
	channel_receive_by(&sender->channel, PLAN, &sender->plan, sizeof(*plan), NO_DEADLINE);
	if (plan->size < SMALLEST_MESSAGE || plan->size > LARGEST_MESSAGE || !plan->slots)
		refuse("%s asks for the impossible; install the same release on both",
		       sender->channel.peer.s);
	sender->posted = 0;
	sender->outcome = (struct outcome){ 0 };
	sender->buffers = rc_allocate(&sender->device, carc.depth * plan->size);
	rc_create(&sender->rc, &sender->device, &sender->channel, carc.depth, 1);
	rc_connect(&sender->rc, &sender->channel);
	sender->credits = carc.hold && plan->controlled
				  ? open_credits(sender->agent, sender->rc.qp, RSCOPE_CREDITS_SEND)
				  : NULL;
}

static void run_once(struct sender *sender)
{
	const struct channel *channel = &sender->channel;

	prepare(sender);
	channel_send(channel, READY, NULL, 0);
	channel_show_clock(channel);
	channel_receive(channel, GO, NULL, 0);
	send_until_told(sender);
	await_outstanding(sender);
	channel_send(channel, OUTCOME, &sender->outcome, sizeof(sender->outcome));
	channel_show_clock(channel);
	if (sender->credits)
		rscope_close_credits(sender->credits);
	ibv_destroy_qp(sender->rc.qp);
	/* A QP that failed leaves its flushed requests behind. */
	while (rc_poll(&sender->device, &(struct ibv_wc){ 0 }, 1))
		;
	rc_free(sender->buffers);
}

static json_t *describe(const struct sender *sender)
{
	const char *status = ibv_wc_status_str(sender->outcome.status);

	if (!common.json)
		printf("%s CARC: %" PRIu64 " messages of %" PRIu64 " bytes, %s\n",
		       sender->plan.controlled ? "With" : "Without", sender->outcome.completed,
		       sender->plan.size, status);
	return json_pack("{sb sI si ss}", "carc", !!sender->plan.controlled, "messages",
			 (json_int_t)sender->outcome.completed, "qp_errors",
			 !!sender->outcome.status, "status", status);
}

int run_sender(void)
{
	json_t *report = allocated(json_pack("{ss s[]}", "benchmark", "carc", "runs"));
	struct sender sender = { 0 };
	int status = 0;

	rc_require_device();
	if (carc.hold)
		sender.agent = open_agent("leave out --hold");
	channel_connect(&sender.channel, common.hosts[0]);
	rc_open(&sender.device, &sender.channel);
	rc_create_cq(&sender.device, carc.depth);
	do {
		run_once(&sender);
		append(json_object_get(report, "runs"), describe(&sender));
		if (sender.outcome.status)
			status = PERF_FAULTY;
	} while (sender.plan.runs_left);
	if (common.json)
		print_json(report);
	json_decref(report);
	rc_close(&sender.device);
	if (sender.agent)
		rscope_close_agent(sender.agent);
	return status;
}
