/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Whether a process is better off with its senders held back or let go. Nothing outside it tells
 * how it uses its buffers, so now and then the other way is tried, and the two speeds compared.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RSCOPE_LINE_BYTES 64

/* For each line of payload processed. With no more than this, the backlog is in the cache. */
#define RSCOPE_FEW_MISSES 0.1

#define RSCOPE_TRIAL_READINGS 5

/* What all of a process's QPs did in one step of the law. */
struct rscope_consumption {
	double elapsed_ns;
	double processing_rate;
	uint64_t processed;
	uint64_t backlog;
	uint64_t share;
	bool busy;    /* it had a backlog throughout, so its speed was its own */
	bool flowing; /* some QP keeps it busy, and still has credit */
	struct {
		bool any;
		uint64_t arrived;
		uint64_t processed;
	} full; /* the QPs that are held, and have no credit */
};

/* A receiving process. Start one as zeroes. */
struct rscope_consumer {
	/* The caller's: it only grows, and stays 0 if they are not counted. */
	uint64_t llc_misses;

	/* The answer. */
	bool let_go;
	bool on_trial;

	/* Memory. Times count only while it is busy. */
	struct rscope_consumption step;
	struct {
		double ns;
		uint64_t processed;
		uint64_t start_backlog;
		uint64_t start_misses;
	} reading;
	struct {
		double ns;
		struct rscope_speed_reading {
			double speed;
			double bytes;
			double misses;
		} latest[RSCOPE_TRIAL_READINGS];
		unsigned int readings;
		unsigned int unsteady;
		unsigned int batches; /* in a row */
		uint64_t batch_bytes; /* of the latest */
	} phase; /* since its senders were last held back or let go, or the last verdict */
	struct {
		double ns;
		uint64_t arrived;
		uint64_t processed;
	} span;
	unsigned int undrained_spans;
	bool was_stuck; /* and has not had credit since */
	double baseline_speed;
	double backoff_ns; /* from a verdict to the next trial */
	unsigned int backoff_trials;
};

/* Then its QPs that have no credit must get the slowest rate, to see whether that drains them. */
bool rscope_may_be_stuck(const struct rscope_consumer *consumer);

/* Takes in consumer->step, and clears it. Until the next step it then does nothing. */
void rscope_judge_consumer(struct rscope_consumer *consumer, uint64_t budget);
