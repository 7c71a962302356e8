// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A consumer that is slower than its senders, and measures its own backlog. */
#include <math.h>
#include <signal.h>

#include "inbox.h"
#include "tally.h"
#include "util/clock.h"

#define SAMPLE_PERIOD_NS (4 * RSCOPE_MS)
#define PEER_CHECK_NS (100 * RSCOPE_MS)

/* Enough to make up for waking late. More would let it process faster than its speed. */
#define MAX_CATCH_UP_NS (4.0 * RSCOPE_MS)

struct flow {
	uint64_t ready_ns; /* on the sender's clock */
	uint64_t done_ns;
	uint32_t sender;
	uint32_t phase;
};

struct consumer {
	struct channel channels[MOST_SENDERS];
	struct rscope_agent *agent;
	struct inbox inbox;

	/* Of the current run. */
	bool controlled;
	struct clock_pair clocks[MOST_SENDERS];
	struct tally tallies[MOST_PHASES];
	RSCOPE_LIST(struct flow) flows;
	double busy_until_ns; /* with the last message that it processed */
	uint64_t sample_ns;
	uint64_t check_ns;
};

static volatile sig_atomic_t told_to_move_on;

static void move_on(int signal)
{
	told_to_move_on = true;
}

static void tell_all(const struct consumer *consumer, enum carc_message kind)
{
	for (size_t i = 0; i < carc.senders; i++)
		channel_send(&consumer->channels[i], kind, NULL, 0);
}

static void prepare(struct consumer *consumer)
{
	struct plan plan = {
		.runs_left = !consumer->controlled && wants_run(true),
		.controlled = consumer->controlled,
		.size = carc.size,
		.slots = consumer->inbox.slots,
		.write = carc.write,
		.duration_ns = carc.phases * carc.phase_ns,
	};

	for (size_t i = 0; i < carc.senders; i++) {
		const struct channel *channel = &consumer->channels[i];
		struct source *source = &consumer->inbox.sources[i];

		plan.sender = i;
		channel_send(channel, PLAN, &plan, sizeof(plan));
		inbox_connect(&consumer->inbox, i, channel);
		if (consumer->controlled)
			source->credits = open_credits(consumer->agent, source->rc.qp,
						       RSCOPE_CREDITS_RECEIVE);
		channel_receive(channel, READY, NULL, 0);
		consumer->clocks[i] = channel_compare_clocks(channel);
	}
}

/* Without @tally, the phase is still settling. */
static void take_arrivals(struct consumer *consumer, struct tally *tally, uint64_t now)
{
	bool starved = !inbox_backlog(&consumer->inbox), due = now >= consumer->sample_ns;
	uint64_t arrived = inbox_collect(&consumer->inbox);
	uint64_t backlog = inbox_backlog(&consumer->inbox);

	if (starved)
		consumer->busy_until_ns =
			fmax(consumer->busy_until_ns, (double)now - MAX_CATCH_UP_NS);
	if (due)
		consumer->sample_ns = now - now % SAMPLE_PERIOD_NS + SAMPLE_PERIOD_NS;
	if (!tally)
		return;
	tally->arrived += arrived;
	tally->peak_backlog = rscope_max(tally->peak_backlog, backlog);
	if (due)
		samples_add(&tally->backlog, (double)backlog);
}

static void process(struct consumer *consumer, struct tally *tally)
{
	size_t sender = inbox_process(&consumer->inbox);
	const struct source *source = &consumer->inbox.sources[sender];

	if (!tally)
		return;
	tally->processed[sender] += carc.size;
	if (source->processed % carc.flow_messages == 0)
		*(struct flow *)allocated(rscope_list_add(&consumer->flows)) =
			(struct flow){ source->flow_ready_ns, now_ns(), sender,
				       tally - consumer->tallies };
}

/* Whether every sender has something to say. One that has gone ends the program. */
static bool hear_from_all(const struct consumer *consumer)
{
	bool all = true;

	for (size_t i = 0; i < carc.senders; i++)
		all &= channel_has_message(&consumer->channels[i]);
	return all;
}

static void consume(struct consumer *consumer, size_t phase, struct tally *tally, uint64_t ns)
{
	uint64_t start_ns = now_ns(), end_ns = start_ns + ns;
	double cost_ns = (double)carc.size * RSCOPE_SECOND / (double)carc.speeds[phase];

	for (uint64_t now = start_ns; now < end_ns && !told_to_move_on; now = now_ns()) {
		uint64_t wake_ns, done_ns;

		if (now >= consumer->check_ns) {
			hear_from_all(consumer);
			consumer->check_ns = now + PEER_CHECK_NS;
		}
		take_arrivals(consumer, tally, now);
		wake_ns = rscope_min(consumer->sample_ns, end_ns);
		done_ns = (uint64_t)(consumer->busy_until_ns + cost_ns);
		if (!inbox_backlog(&consumer->inbox)) {
			rc_wait(&consumer->inbox.device, NULL, wake_ns);
		} else if (now >= done_ns) {
			process(consumer, tally);
			consumer->busy_until_ns += cost_ns;
		} else {
			struct timespec wake = rscope_timespec(rscope_min(wake_ns, done_ns));

			clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
		}
	}
	told_to_move_on = false;
	if (tally)
		tally->ns = now_ns() - start_ns;
}

static void run_phases(struct consumer *consumer)
{
	consumer->busy_until_ns = (double)now_ns();
	for (size_t phase = 0; phase < carc.phases; phase++) {
		say("%s CARC, phase %zu of %zu: %s", consumer->controlled ? "with" : "without",
		    phase + 1, carc.phases, rscope_rate_text(carc.speeds[phase]).s);
		consume(consumer, phase, NULL, carc.settle_ns);
		consume(consumer, phase, &consumer->tallies[phase], carc.phase_ns - carc.settle_ns);
	}
}

/* At full speed, until the senders have nothing outstanding, so that every message is verified. */
static void drain(struct consumer *consumer)
{
	struct inbox *inbox = &consumer->inbox;
	uint64_t deadline_ns = now_ns() + PATIENCE_NS;

	for (;;) {
		bool finished = hear_from_all(consumer);

		if (inbox_collect(inbox))
			deadline_ns = now_ns() + PATIENCE_NS;
		while (inbox_backlog(inbox))
			inbox_process(inbox);
		if (finished || now_ns() >= deadline_ns)
			return;
		rc_wait(&inbox->device, NULL, now_ns() + SAMPLE_PERIOD_NS);
	}
}

/* Returns the most by which the clocks' comparison can have put a time out. */
static uint64_t time_flows(struct consumer *consumer, size_t sender)
{
	struct clock_pair after = channel_compare_clocks(&consumer->channels[sender]);
	const struct clock_pair *before = &consumer->clocks[sender];

	for (size_t i = 0; i < consumer->flows.count; i++) {
		const struct flow *flow = &consumer->flows.items[i];

		if (flow->sender == sender)
			samples_add(&consumer->tallies[flow->phase].completions,
				    (double)rscope_elapsed(our_time(before, &after, flow->ready_ns),
							   flow->done_ns));
	}
	return rscope_max(before->error_ns, after.error_ns);
}

static json_t *conclude(struct consumer *consumer)
{
	bool verified = consumer->inbox.processed && !consumer->inbox.corrupt;
	uint64_t clock_error_ns = 0;
	int qp_errors = 0;
	json_t *run;

	for (size_t i = 0; i < carc.senders; i++) {
		const struct source *source = &consumer->inbox.sources[i];
		const struct channel *channel = &consumer->channels[i];
		struct outcome outcome;

		channel_receive_by(channel, OUTCOME, &outcome, sizeof(outcome), now_ns());
		if (outcome.status || source->failure) {
			say("the connection from %s failed: %s", channel->peer.s,
			    ibv_wc_status_str(outcome.status ?: source->failure));
			qp_errors++;
		}
		/* A sender that failed may not have heard of all that arrived. */
		verified &= outcome.status ? source->processed >= outcome.completed
					   : source->processed == outcome.completed;
		clock_error_ns = rscope_max(clock_error_ns, time_flows(consumer, i));
	}
	run = allocated(json_pack("{sb sb si sI}", "carc", consumer->controlled, "verified",
				  verified, "qp_errors", qp_errors, "clock_error_ns",
				  (json_int_t)clock_error_ns));
	put_phases(run, consumer->tallies);
	return run;
}

static json_t *run_once(struct consumer *consumer, bool controlled)
{
	json_t *run;

	consumer->controlled = controlled;
	consumer->flows.count = 0;
	prepare(consumer);
	tell_all(consumer, GO);
	run_phases(consumer);
	tell_all(consumer, STOP);
	drain(consumer);
	run = conclude(consumer);
	inbox_reset(&consumer->inbox);
	return run;
}

int run_consumer(void)
{
	json_t *report = start_report(), *runs = json_array(), *senders = json_array();
	struct consumer consumer = { 0 };

	rc_require_device();
	if (wants_run(true))
		consumer.agent = open_agent("give --carc off");
	channel_accept(consumer.channels, carc.senders);
	signal(SIGUSR1, move_on);
	inbox_open(&consumer.inbox, &consumer.channels[0]);
	for (int controlled = 0; controlled <= 1; controlled++)
		if (wants_run(controlled))
			append(runs, run_once(&consumer, controlled));
	for (size_t i = 0; i < carc.senders; i++)
		append(senders, json_string(consumer.channels[i].peer.s));
	free(consumer.flows.items);
	inbox_close(&consumer.inbox);
	if (consumer.agent)
		rscope_close_agent(consumer.agent);
	put(report, "operation", json_string(carc.write ? "write" : "send"));
	put(report, "senders", senders);
	put(report, "runs", runs);
	return finish_report(report);
}
