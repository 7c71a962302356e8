// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "burst.h"

#include "control/rate/carc.h"
#include "proto/grant.h"
#include "util/clock.h"
#include "util/pattern.h"

/* A turn is long enough for the clock's cost to be lost in it. */
#define TURN_BYTES (64 << 10)
#define OVERLOAD 2
#define TURNS_A_SAMPLE 16
#define MISSES_PERIOD_NS (10 * RSCOPE_MS)
#define LONGEST_UNBROKEN_NS 100000

struct flow {
	uint64_t first_write_ns;
	uint64_t done_ns;
};

struct burst {
	struct bursts *all;
	uint64_t messages;
	uint64_t slots;
	uint64_t written;
	uint64_t read;
	uint32_t *queue; /* a circle of the slots that are written and not read */
	uint32_t *spare; /* a stack of the others, for --buffers pool */
	struct flow *flows;
	struct rscope_carc pool;
	struct rscope_carc_qp qp;
	struct rscope_grant grant;
	struct rscope_spending spending;
	uint64_t step_ns;
};

/*
 * This thread's CPU time. It never sleeps, so on a quiet host that is all of the time, and on a
 * busy one it leaves out the others' turns. That clock is slow to read, so it is asked only after a
 * gap.
 */
static uint64_t own_time(void)
{
	static uint64_t own_ns, read_ns;
	uint64_t gap_ns = now_ns() - read_ns;

	read_ns += gap_ns;
	if (gap_ns > LONGEST_UNBROKEN_NS)
		own_ns = rscope_max(own_ns, rscope_clock(CLOCK_THREAD_CPUTIME_ID));
	else
		own_ns += gap_ns;
	return own_ns;
}

static uint64_t waiting(const struct burst *burst)
{
	return burst->written - burst->read;
}

static uint64_t count_misses(const struct bursts *all, uint64_t now)
{
	if (!all->misses)
		return 0;
	rscope_perf_read(all->misses, now);
	return all->misses->reading.total;
}

static void control(struct burst *burst, uint64_t now)
{
	struct bursts *all = burst->all;

	/* Reading the counter is a system call, and the law looks at it far less often. */
	if (all->misses && now - all->misses->read_ns >= MISSES_PERIOD_NS) {
		uint64_t before = all->misses->reading.total;
		uint64_t misses = count_misses(all, now) - before;

		burst->pool.llc_misses += misses;
		all->consumer.llc_misses += misses;
	}
	if (all->consumer.let_go && burst->pool.stepped_ns)
		all->let_go_ns += now - burst->pool.stepped_ns;
	rscope_carc_step(&burst->pool, &(struct rscope_carc_qp *){ &burst->qp }, 1, now);
	all->least_budget = rscope_min(all->least_budget ?: UINT64_MAX, burst->pool.budget);
	burst->grant =
		(struct rscope_grant){ burst->grant.serial + 1, burst->qp.credit, burst->qp.rate,
				       .expires_ns = now + RSCOPE_GRANT_LIFE_NS };
	burst->step_ns = now + burst->pool.tick_ns;
}

static bool is_admitted(struct burst *burst, uint64_t now)
{
	if (!rscope_grant_binds(&burst->grant, now))
		return true;
	if (rscope_grant_due(&burst->spending, &burst->grant) > now)
		return false;
	rscope_grant_spend(&burst->spending, &burst->grant, carc.size, now,
			   burst->grant.expires_ns);
	return true;
}

static void produce(struct burst *burst, uint64_t most, uint64_t now)
{
	for (; most && burst->written < burst->messages && waiting(burst) < burst->slots &&
	       is_admitted(burst, now);
	     most--) {
		uint64_t place = burst->written % burst->slots;
		uint32_t slot = carc.buffers == AS_POOL ? burst->spare[waiting(burst)] : place;

		if (burst->written % carc.flow_messages == 0)
			burst->flows[burst->written / carc.flow_messages].first_write_ns = now;
		rscope_pattern_fill(burst->all->arena + slot * carc.size, carc.size,
				    burst->written++);
		burst->queue[place] = slot;
		burst->qp.arrived += carc.size;
	}
}

static void consume(struct burst *burst, uint64_t most)
{
	for (; most && waiting(burst); most--) {
		uint32_t slot = burst->queue[burst->read % burst->slots];

		if (!rscope_pattern_matches(burst->all->arena + slot * carc.size, carc.size,
					    burst->read++))
			burst->all->corrupt = true;
		burst->spare[waiting(burst)] = slot;
		burst->qp.processed += carc.size;
	}
}

static void take_turns(struct burst *burst, uint64_t now)
{
	uint64_t quota = rscope_max(TURN_BYTES / carc.size, 1), write_ns = 0, read_ns = 0,
		 idle_ns = 0;
	double bytes = (double)(burst->messages * carc.size);
	struct bursts *all = burst->all;

	for (uint64_t turn = 0, done = 0; burst->read < burst->messages;) {
		uint64_t written = burst->written, between;

		if (all->controlled && now >= burst->step_ns)
			control(burst, now);
		produce(burst, OVERLOAD * quota, now);
		between = own_time();
		if (burst->written > written)
			write_ns += between - now;
		else if (!waiting(burst))
			idle_ns += between - now;
		now = between;
		if (!waiting(burst))
			continue;
		all->peak_backlog = rscope_max(all->peak_backlog, waiting(burst) * carc.size);
		if (turn++ % TURNS_A_SAMPLE == 0)
			samples_add(&all->backlog, (double)(waiting(burst) * carc.size));
		consume(burst, quota);
		now = own_time();
		read_ns += now - between;
		while (done < burst->read / carc.flow_messages)
			burst->flows[done++].done_ns = now;
	}
	samples_add(&all->write_ns_per_byte, (double)write_ns / bytes);
	samples_add(&all->read_ns_per_byte, (double)read_ns / bytes);
	samples_add(&all->idle_ns_per_byte, (double)idle_ns / bytes);
}

void run_burst(struct bursts *bursts)
{
	uint64_t flows = rscope_max(carc.burst / carc.size / carc.flow_messages, 1);
	uint64_t slots = carc.ring / carc.size, start_ns, ns, misses;
	struct burst burst = {
		.all = bursts,
		.messages = flows * carc.flow_messages,
		.slots = slots,
		.pool.full_budget = carc.budget,
		.qp = { .consumer = &bursts->consumer, .enforced = true },
		.queue = allocated(calloc(slots, sizeof(*burst.queue))),
		.spare = allocated(calloc(slots, sizeof(*burst.spare))),
		.flows = allocated(calloc(flows, sizeof(*burst.flows))),
	};
	double bytes = (double)(burst.messages * carc.size);

	for (uint64_t slot = 0; slot < slots; slot++)
		burst.spare[slot] = slot;
	misses = count_misses(bursts, own_time());
	start_ns = own_time();
	take_turns(&burst, start_ns);
	ns = own_time() - start_ns;
	bursts->ns += ns;
	samples_add(&bursts->ns_per_byte, (double)ns / bytes);
	misses = count_misses(bursts, own_time()) - misses;
	if (bursts->misses)
		samples_add(&bursts->misses_per_line, (double)misses * RSCOPE_LINE_BYTES / bytes);
	for (const struct flow *flow = burst.flows; flow < burst.flows + flows; flow++) {
		samples_add(&bursts->completions, (double)(flow->done_ns - flow->first_write_ns));
		samples_add(&bursts->burst_completions, (double)(flow->done_ns - start_ns));
	}
	bursts->processed += burst.read * carc.size;
	free(burst.queue);
	free(burst.spare);
	free(burst.flows);
}
