// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/ports/reading.h"

#include <math.h>

#define WRAP (1ULL << 32)
#define ALWAYS_PLAUSIBLE_STEP (1U << 24)
#define PLAUSIBLE_SPEEDUP 4

static uint64_t add_or_stick(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

/*
 * A fall is a wrap if the step that it implies is small, or near the counter's recent pace. Doubt
 * goes to the reset: that loses some counts, where a false wrap would invent billions of errors.
 */
static uint64_t step_of(const struct rscope_meter *meter, bool wraps, uint64_t raw, double seconds)
{
	uint64_t fall = meter->raw - raw, wrapped = WRAP - fall;

	if (raw >= meter->raw)
		return raw - meter->raw;
	if (!wraps || meter->interrupted || fall >= WRAP)
		return raw;
	if (wrapped <= ALWAYS_PLAUSIBLE_STEP ||
	    (double)wrapped <= meter->pace * seconds * PLAUSIBLE_SPEEDUP)
		return wrapped;
	return raw;
}

static uint64_t scaled(uint64_t count, const struct rscope_counter_shape *shape)
{
	return __builtin_mul_overflow(count, shape->scale ?: 1, &count) ? UINT64_MAX : count;
}

void rscope_meter_feed(struct rscope_meter *meter, const struct rscope_counter_shape *shape,
		       uint64_t raw, uint64_t now_ns)
{
	static const struct rscope_counter_shape plain;
	struct rscope_reading *reading = &meter->reading;

	shape = shape ?: &plain;
	reading->per_second = NAN;
	if (meter->has_raw) {
		double seconds = (double)(int64_t)(now_ns - meter->read_ns) / RSCOPE_SECOND;
		uint64_t step = step_of(meter, shape->wraps, raw, seconds);
		uint64_t gain = scaled(step, shape);

		reading->total = add_or_stick(reading->total, gain);
		reading->gained = add_or_stick(reading->gained, gain);
		if (seconds > 0) {
			meter->pace = (double)step / seconds;
			reading->per_second = (double)gain / seconds;
		}
	} else if (!meter->from_zero) {
		reading->total = scaled(raw, shape);
	}
	reading->state = RSCOPE_COUNTING;
	if (shape->ceiling && raw == shape->ceiling) {
		reading->state = RSCOPE_SATURATED;
		reading->per_second = NAN;
	}
	meter->raw = raw;
	meter->read_ns = now_ns;
	meter->has_raw = true;
	meter->interrupted = false;
}

void rscope_meter_fail(struct rscope_meter *meter)
{
	meter->reading.state = RSCOPE_UNREADABLE;
	meter->reading.per_second = NAN;
}

void rscope_meter_suspend(struct rscope_meter *meter)
{
	meter->has_raw = false;
	meter->from_zero = true;
	if (meter->reading.state == RSCOPE_ABSENT)
		return;
	meter->reading.state = RSCOPE_COUNTING;
	meter->reading.per_second = 0;
}

void rscope_reading_add(struct rscope_reading *sum, const struct rscope_reading *part)
{
	if (part->state == RSCOPE_ABSENT)
		return;
	sum->total = add_or_stick(sum->total, part->total);
	sum->gained = add_or_stick(sum->gained, part->gained);
	sum->per_second += part->per_second;
	sum->state = rscope_max(sum->state, part->state);
}
