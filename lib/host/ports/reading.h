/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turns the raw values of a counter that may wrap, stick or be reset into a total that only rises.
 */
#pragma once

#include "model/host.h"

struct rscope_counter_shape {
	uint64_t ceiling; /* where it sticks; 0 if it does not */
	uint8_t scale;	  /* what one count is worth; 0 means 1 */
	bool wraps;	  /* at 32 bits */
};

/* All zeroes is a counter that has never been read. */
struct rscope_meter {
	struct rscope_reading reading;
	uint64_t raw;
	uint64_t read_ns;
	double pace;	  /* raw counts a second, when last measured */
	bool has_raw;	  /* ->raw is a value to subtract from the next */
	bool from_zero;	  /* the first value is not added to the total */
	bool interrupted; /* the device has been away, so a fall is a reset */
};

/* A NULL @shape is a plain 64-bit counter, where any fall is a reset. */
void rscope_meter_feed(struct rscope_meter *meter, const struct rscope_counter_shape *shape,
		       uint64_t raw, uint64_t now_ns);

/* It could not be read this time. */
void rscope_meter_fail(struct rscope_meter *meter);

/* What it counts until it is next fed belongs to someone else. The total is kept. */
void rscope_meter_suspend(struct rscope_meter *meter);

/* Adds @part to @sum, which starts as zeroes. The sum is as doubtful as its most doubtful part. */
void rscope_reading_add(struct rscope_reading *sum, const struct rscope_reading *part);
