// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "carc_model.h"

#include <math.h>
#include <string.h>

#define GRANT_DELAY_STEPS 2

static void post(struct world *world, struct world_sender *sender)
{
	uint64_t now = world->now_ns, departure = now;

	if (sender->posted)
		departure =
			rscope_max(now, sender->departures[(sender->posted - 1) % WORLD_WINDOW]);
	if (rscope_grant_binds(&sender->grant, now)) {
		departure =
			rscope_max(departure, rscope_grant_due(&sender->spending, &sender->grant));
		rscope_grant_spend(&sender->spending, &sender->grant, world->message_bytes, now,
				   now + RSCOPE_SECOND);
	}
	sender->departures[sender->posted++ % WORLD_WINDOW] = departure;
	sender->offer_ns = rscope_max(sender->offer_ns, now - world->step_ns) +
			   (uint64_t)((double)world->message_bytes / sender->offered * 1e9);
}

static void send(struct world *world, int index)
{
	struct world_sender *sender = &world->sender[index];

	for (;;) {
		if (sender->offered > 0 && sender->offer_ns <= world->now_ns &&
		    sender->posted - sender->delivered < WORLD_WINDOW) {
			post(world, sender);
		} else if (sender->delivered < sender->posted &&
			   sender->departures[sender->delivered % WORLD_WINDOW] <= world->now_ns &&
			   (sender->ignored ? sender->delivered : world->tail - world->head) <
				   world->ring_messages) {
			sender->delivered++;
			if (!sender->ignored)
				world->ring[world->tail++ % WORLD_RING] = index;
		} else {
			return;
		}
	}
}

static uint64_t waiting(const struct world *world)
{
	return world->tail - world->head;
}

static bool has_spilled(const struct world *world)
{
	return world->cache_bytes && waiting(world) * world->message_bytes > world->cache_bytes;
}

static double speed(const struct world *world)
{
	if (world->full_speed && waiting(world) == world->ring_messages)
		return world->full_speed;
	return world->spilled_speed && has_spilled(world) ? world->spilled_speed : world->speed;
}

static void process(struct world *world)
{
	/* Something else always misses a little. */
	uint64_t misses = has_spilled(world) ? world->message_bytes / RSCOPE_LINE_BYTES : 1;
	struct world_sender *sender = &world->sender[world->ring[world->head++ % WORLD_RING]];

	sender->qp.processed += world->message_bytes;
	if (world->no_pmu)
		return;
	world->pool.llc_misses += misses;
	world->processes[sender->process].llc_misses += misses;
}

static void consume(struct world *world)
{
	uint64_t batch = world->batch_messages ?: 1, needed = world->kept_messages + batch;
	double bytes = (double)(batch * world->message_bytes);

	world->work += speed(world) * (double)world->step_ns / 1e9;
	for (; waiting(world) >= needed && world->work >= bytes; world->work -= bytes)
		for (uint64_t i = 0; i < batch; i++)
			process(world);
	if (waiting(world) < needed)
		world->work = 0;
}

static uint64_t backlog_of(const struct world *world, const struct world_sender *sender)
{
	return sender->delivered * world->message_bytes - sender->qp.processed;
}

static void count(const struct world *world, struct world_sender *sender)
{
	uint64_t backlog = backlog_of(world, sender);

	sender->qp.undercounted = backlog < sender->unseen;
	sender->unseen = rscope_min(sender->unseen, backlog);
	sender->qp.arrived = sender->qp.processed + backlog - sender->unseen;
	sender->qp.enforced = !world->uncontrolled;
}

static void control(struct world *world)
{
	struct rscope_carc_qp *qps[WORLD_SENDERS];

	for (int i = 0; i < world->senders; i++) {
		qps[i] = &world->sender[i].qp;
		qps[i]->consumer = &world->processes[world->sender[i].process];
		qps[i]->user = world->sender[i].user;
		rscope_addr_set_ipv4(&qps[i]->host, world->sender[i].host);
		if (world->now_ns == world->grants_arrive_ns && !world->uncontrolled)
			world->sender[i].grant = world->sender[i].coming;
	}
	if (world->now_ns < world->tick_ns)
		return;
	for (int i = 0; i < world->senders; i++)
		count(world, &world->sender[i]);
	rscope_carc_step(&world->pool, qps, world->senders, world->now_ns);
	for (int i = 0; i < world->senders; i++)
		world->sender[i].coming =
			(struct rscope_grant){ .serial = world->now_ns,
					       .credit = qps[i]->credit,
					       .rate = qps[i]->rate,
					       .expires_ns = world->now_ns + RSCOPE_GRANT_LIFE_NS };
	world->grants_arrive_ns = world->now_ns + GRANT_DELAY_STEPS * world->step_ns;
	world->tick_ns = rscope_max(world->now_ns + world->pool.tick_ns, world->grants_arrive_ns);
}

struct world_result world_run(struct world *world, uint64_t ns)
{
	struct world_result result = { 0 };
	uint64_t before[WORLD_SENDERS] = { 0 };

	for (int i = 0; i < world->senders; i++)
		before[i] = world->sender[i].qp.processed;
	for (uint64_t end = world->now_ns + ns; world->now_ns < end;) {
		uint64_t backlog = 0;

		world->now_ns += world->step_ns;
		control(world);
		for (int i = 0; i < world->senders; i++) {
			send(world, i);
			backlog += backlog_of(world, &world->sender[i]);
		}
		result.peak_backlog = rscope_max(result.peak_backlog, backlog);
		if (world->processes[0].let_go)
			result.let_go_part += (double)world->step_ns / (double)ns;
		consume(world);
	}
	for (int i = 0; i < world->senders; i++) {
		result.rates[i] =
			(double)(world->sender[i].qp.processed - before[i]) * 1e9 / (double)ns;
		result.throughput += result.rates[i];
	}
	return result;
}

void world_restart_agent(struct world *world, uint64_t seen_bytes)
{
	world->pool = (struct rscope_carc){ .full_budget = world->pool.full_budget };
	memset(world->processes, 0, sizeof(world->processes));
	for (int i = 0; i < world->senders; i++) {
		struct world_sender *sender = &world->sender[i];
		uint64_t processed = sender->qp.processed;

		sender->unseen = rscope_elapsed(seen_bytes, backlog_of(world, sender));
		sender->qp = (struct rscope_carc_qp){ .processed = processed,
						      .backlog_uncertain = true,
						      .last_arrived = processed,
						      .last_processed = processed };
	}
}
