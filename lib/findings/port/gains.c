// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/port/gains.h"

#include <errno.h>
#include <string.h>

#include "findings/port/suspects.h"

/* A healthy port receives far more packets than it has timeouts, however lossy the path. */
#define SILENT_RESENDS 3
#define RESENDS_FOR_AN_ANSWER 4
/* Where the driver counts no resends: readings in a row in which RC QPs sent, and their packets. */
#define SILENT_READINGS 3
#define SILENT_PACKETS 16

/* A QP times out eight times at most before it fails, and one ACK timeout is seldom this long. */
#define TIMEOUTS_OF_A_FAILURE 8
#define FATAL_TIMEOUTS 3
#define LONGEST_ACK_TIMEOUT_NS (35 * RSCOPE_SECOND)
#define LONGEST_RNR_TIMER_NS RSCOPE_SECOND

/* InfiniBand allows a link one bad bit in 10^12. A handful proves nothing at any rate. */
#define ALLOWED_BIT_ERROR_RATE 1e-12
#define LEAST_SYMBOL_ERRORS 10
#define SYMBOL_WINDOW_NS (300 * RSCOPE_SECOND)

struct reading {
	const struct rscope_snapshot *snapshot;
	const struct rscope_port *port;
	struct rscope_port_history *history;
	uint64_t *counts;
	uint64_t previous_ns;
};

static uint64_t advance(uint64_t *previous, uint64_t gained)
{
	uint64_t gain = rscope_elapsed(*previous, gained);

	*previous = gained;
	return gain;
}

static void add_named(struct rscope_port_gains *gains, const struct rscope_named_gain *more)
{
	for (struct rscope_named_gain *named = gains->named;
	     named < gains->named + RSCOPE_NAMED_GAINS; named++) {
		if (!named->count) {
			*named = *more;
			return;
		}
		if (!strcmp(named->name, more->name)) {
			named->count += more->count;
			return;
		}
	}
}

static int take_driver_counters(struct rscope_spells *spells, const struct rscope_port *port,
				struct rscope_port_gains *gains)
{
	for (size_t i = 0; i < port->others.count; i++) {
		const struct rscope_other_reading *other = &port->others.items[i];
		struct rscope_named_gain named = { .meaning = other->meaning };
		uint64_t *previous, *count = &gains->counts[other->meaning];
		struct rscope_key key;

		if (!other->reading.gained || other->meaning == RSCOPE_PORT_HARMLESS)
			continue;
		key = rscope_text_key("%s %s", rscope_port_text(port).s, other->name);
		previous = rscope_hash_find_or_add(&spells->driver_counters, &key);
		if (!previous)
			return -ENOMEM;
		named.count = advance(previous, other->reading.gained);
		/* Two totals of everything count the same failures. */
		*count = other->meaning == RSCOPE_PORT_ANY_FATAL_ERRORS
				 ? rscope_max(*count, named.count)
				 : *count + named.count;
		memcpy(named.name, other->name, sizeof(named.name));
		if (named.count)
			add_named(gains, &named);
	}
	return 0;
}

/* Pause is sampled less often than the rest, so its rate is taken as measured. */
static void take_pause(const struct reading *reading, struct rscope_port_gains *gains)
{
	for (int priority = 0; priority < RSCOPE_PAUSE_CLASSES; priority++) {
		for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++) {
			const struct rscope_port_pause *pause =
				&reading->port->pause[priority][way];
			uint64_t *previous = reading->history->pause_gained[priority][way];
			struct rscope_pause_gain *gain = &gains->pause[priority][way];
			double rate = pause->microseconds.state ? pause->microseconds.per_second
								: pause->frames.per_second;

			gain->frames = advance(&previous[0], pause->frames.gained);
			gain->microseconds = advance(&previous[1], pause->microseconds.gained);
			gain->peak = rate > 0 ? rate : 0;
		}
	}
}

/* A sniffer's queue is a receive queue like any other, and mlx5 adds its drops to the rest. */
static void set_sniffer_aside(const struct reading *reading)
{
	uint64_t *refused = &reading->counts[RSCOPE_PORT_OUT_OF_BUFFER];

	if (!*refused ||
	    !rscope_find_sniffer(&reading->snapshot->host, reading->port, reading->previous_ns))
		return;
	reading->counts[RSCOPE_PORT_SNIFFER_DROPS] = *refused;
	*refused = 0;
}

static void extend(struct rscope_streak *streak, uint64_t gain, const struct reading *reading,
		   uint64_t longest_gap_ns)
{
	if (rscope_elapsed(streak->ns, reading->previous_ns) > longest_gap_ns)
		streak->count = 0;
	streak->count += gain;
	if (gain)
		streak->ns = reading->snapshot->now_ns;
}

/*
 * Errors are read before their causes, so a cause can be a reading early and never late. One that
 * is left over waits for that long.
 */
static uint64_t unexplained(uint64_t errors, uint64_t causes, uint64_t *spare)
{
	uint64_t left = rscope_elapsed(*spare, errors);

	*spare = rscope_elapsed(left, causes);
	return rscope_elapsed(causes, left);
}

static uint64_t send_failures(const uint64_t *counts)
{
	return counts[RSCOPE_PORT_RETRIES_EXCEEDED] + counts[RSCOPE_PORT_RNR_RETRIES_EXCEEDED] +
	       counts[RSCOPE_PORT_PEER_ACCESS_ERRORS] + counts[RSCOPE_PORT_PEER_INVALID_REQUESTS] +
	       counts[RSCOPE_PORT_PEER_OPERATION_ERRORS] + counts[RSCOPE_PORT_LOCAL_SEND_ERRORS];
}

static uint64_t receive_failures(const uint64_t *counts)
{
	return counts[RSCOPE_PORT_OWN_ACCESS_ERRORS] + counts[RSCOPE_PORT_OWN_INVALID_REQUESTS] +
	       counts[RSCOPE_PORT_OWN_LENGTH_ERRORS] + counts[RSCOPE_PORT_LOCAL_RECEIVE_ERRORS];
}

uint64_t rscope_specific_failures(const struct rscope_port_gains *gains)
{
	return send_failures(gains->counts) + receive_failures(gains->counts) +
	       gains->counts[RSCOPE_PORT_DEVICE_ERRORS];
}

/* A failed send alone proves nothing, since some NICs count a plain flush as that too. */
static enum rscope_port_sign likely_cause(const struct reading *reading)
{
	uint64_t timeouts = reading->history->timeouts.count;
	uint64_t rnr_naks = reading->history->rnr_naks.count;

	if (!rscope_port_counts(reading->port, RSCOPE_PORT_SEND_FLUSHES))
		return RSCOPE_PORT_UNEXPLAINED_SENDS;
	if (timeouts >= FATAL_TIMEOUTS &&
	    !rscope_port_counts(reading->port, RSCOPE_PORT_RETRIES_EXCEEDED))
		return RSCOPE_PORT_FAILED_AFTER_TIMEOUTS;
	if (rnr_naks && !rscope_port_counts(reading->port, RSCOPE_PORT_RNR_RETRIES_EXCEEDED))
		return RSCOPE_PORT_FAILED_AFTER_RNR;
	return RSCOPE_PORT_UNEXPLAINED_SENDS;
}

static void explain_completions(const struct reading *reading)
{
	struct rscope_port_history *history = reading->history;
	uint64_t *counts = reading->counts;

	extend(&history->timeouts, counts[RSCOPE_PORT_RESENDS], reading, LONGEST_ACK_TIMEOUT_NS);
	extend(&history->rnr_naks, counts[RSCOPE_PORT_RNR_NAKS], reading, LONGEST_RNR_TIMER_NS);
	counts[likely_cause(reading)] =
		unexplained(counts[RSCOPE_PORT_SEND_ERRORS],
			    counts[RSCOPE_PORT_SEND_FLUSHES] + send_failures(counts),
			    &history->spare_send_causes);
	counts[RSCOPE_PORT_UNEXPLAINED_RECEIVES] =
		unexplained(counts[RSCOPE_PORT_RECEIVE_ERRORS],
			    counts[RSCOPE_PORT_RECEIVE_FLUSHES] + receive_failures(counts),
			    &history->spare_receive_causes);
}

static bool is_silence_certain(const struct reading *reading)
{
	const __typeof__(reading->history->silence) *silence = &reading->history->silence;

	if (rscope_port_counts(reading->port, RSCOPE_PORT_RESENDS) && silence->resends)
		return silence->resends >= SILENT_RESENDS;
	return silence->readings >= SILENT_READINGS && silence->packets >= SILENT_PACKETS &&
	       rscope_port_is_all_reliable(&reading->snapshot->host, reading->port);
}

static void call_them_loss(const struct reading *reading)
{
	__typeof__(reading->history->unjudged) *unjudged = &reading->history->unjudged;

	reading->counts[RSCOPE_PORT_ANSWERED_RESENDS] += unjudged->resends;
	reading->counts[RSCOPE_PORT_SENT_WITH_THOSE] += unjudged->resends ? unjudged->packets : 0;
	memset(unjudged, 0, sizeof(*unjudged));
}

static bool has_heard(const struct reading *reading, uint64_t resends)
{
	return !rscope_port_counts(reading->port, RSCOPE_PORT_RX_PACKETS) ||
	       reading->counts[RSCOPE_PORT_RX_PACKETS] * RESENDS_FOR_AN_ANSWER > resends;
}

/* The timeouts that led to a failure are that failure's. */
static uint64_t discount_failures(const struct reading *reading, uint64_t resends)
{
	struct rscope_port_history *history = reading->history;
	uint64_t theirs =
		TIMEOUTS_OF_A_FAILURE * (reading->counts[RSCOPE_PORT_RETRIES_EXCEEDED] +
					 reading->counts[RSCOPE_PORT_FAILED_AFTER_TIMEOUTS]);

	if (theirs)
		memset(&history->silence, 0, sizeof(history->silence));
	history->unjudged.resends =
		rscope_elapsed(rscope_elapsed(resends, theirs), history->unjudged.resends);
	return rscope_elapsed(theirs, resends);
}

/* Resends are loss once the next reading shows that no silence began with them. */
static void judge_resends(const struct reading *reading)
{
	struct rscope_port_history *history = reading->history;
	__typeof__(history->silence) *silence = &history->silence;
	uint64_t *counts = reading->counts;
	uint64_t resends = discount_failures(
		reading, rscope_elapsed(counts[RSCOPE_PORT_RNR_NAKS], counts[RSCOPE_PORT_RESENDS]));

	if (has_heard(reading, resends)) {
		history->unjudged.resends += silence->told_packets ? 0 : silence->resends;
		call_them_loss(reading);
		history->unjudged.resends = resends;
		history->unjudged.packets = counts[RSCOPE_PORT_TX_PACKETS];
		memset(silence, 0, sizeof(*silence));
	} else {
		silence->packets += counts[RSCOPE_PORT_TX_PACKETS];
		silence->resends += resends;
		silence->readings += counts[RSCOPE_PORT_TX_PACKETS] > 0;
	}
	if (is_silence_certain(reading)) {
		counts[RSCOPE_PORT_UNANSWERED_PACKETS] =
			advance(&silence->told_packets, silence->packets);
		counts[RSCOPE_PORT_UNANSWERED_RESENDS] =
			advance(&silence->told_resends, silence->resends);
		history->unjudged.resends = 0;
	} else if (reading->snapshot->ended ||
		   (!silence->resends && !has_heard(reading, resends))) {
		call_them_loss(reading);
	}
}

static void judge_symbol_errors(const struct reading *reading)
{
	__typeof__(reading->history->symbols) *symbols = &reading->history->symbols;
	uint64_t now_ns = reading->snapshot->now_ns;
	double seconds, bits;

	if (!symbols->errors || rscope_elapsed(symbols->since_ns, now_ns) > SYMBOL_WINDOW_NS)
		*symbols = (__typeof__(*symbols)){ .since_ns = reading->previous_ns };
	symbols->errors += reading->counts[RSCOPE_PORT_SYMBOL_ERRORS];
	symbols->bytes += reading->counts[RSCOPE_PORT_RX_BYTES];
	/* A link carries symbols when it is idle too. */
	seconds = (double)rscope_elapsed(symbols->since_ns, now_ns) / RSCOPE_SECOND;
	bits = seconds * (double)reading->port->bits_per_second + 8 * (double)symbols->bytes;
	if (symbols->errors >= LEAST_SYMBOL_ERRORS &&
	    (double)symbols->errors > ALLOWED_BIT_ERROR_RATE * bits)
		reading->counts[RSCOPE_PORT_EXCESS_SYMBOL_ERRORS] =
			advance(&symbols->told, symbols->errors);
}

int rscope_take_port_gains(struct rscope_spells *spells, struct rscope_port_history *history,
			   const struct rscope_snapshot *snapshot, const struct rscope_port *port,
			   struct rscope_port_gains *gains)
{
	const struct reading reading = { snapshot, port, history, gains->counts,
					 spells->previous_ns ?: snapshot->start_ns };

	*gains = (struct rscope_port_gains){ 0 };
	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++)
		gains->counts[i] = advance(&history->gained[i], port->counters[i].gained);
	if (take_driver_counters(spells, port, gains))
		return -ENOMEM;
	take_pause(&reading, gains);
	set_sniffer_aside(&reading);
	explain_completions(&reading);
	judge_resends(&reading);
	judge_symbol_errors(&reading);
	gains->counts[RSCOPE_PORT_GID_CHANGES] =
		rscope_count_gid_changes(&snapshot->host, port, reading.previous_ns, NULL);
	if (rscope_port_is_active(port))
		history->best_bits_per_second =
			rscope_max(history->best_bits_per_second, port->bits_per_second);
	return 0;
}

void rscope_port_gains_add(struct rscope_port_gains *sum, const struct rscope_port_gains *more)
{
	for (int i = 0; i < RSCOPE_PORT_SIGNS; i++)
		sum->counts[i] += more->counts[i];
	for (int priority = 0; priority < RSCOPE_PAUSE_CLASSES; priority++) {
		for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++) {
			const struct rscope_pause_gain *from = &more->pause[priority][way];
			struct rscope_pause_gain *to = &sum->pause[priority][way];

			to->frames += from->frames;
			to->microseconds += from->microseconds;
			to->peak = from->peak > to->peak ? from->peak : to->peak;
		}
	}
	for (int i = 0; i < RSCOPE_NAMED_GAINS && more->named[i].count; i++)
		add_named(sum, &more->named[i]);
}
