// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/probe.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define Z_95 1.96

const char *rscope_case_verdict_name(unsigned int verdict)
{
	static const char *const names[RSCOPE_CASE_VERDICTS] = { "fine", "slow", "lossy", "dead" };

	return names[verdict];
}

struct rscope_interval rscope_loss_interval(uint64_t lost, uint64_t sent)
{
	double n = (double)sent, k = (double)lost, square = Z_95 * Z_95, middle, half;

	if (!sent)
		return (struct rscope_interval){ NAN, NAN };
	middle = (k + square / 2) / (n + square);
	half = Z_95 * sqrt(k * (n - k) / n + square / 4) / (n + square);
	return (struct rscope_interval){ lost ? middle - half : 0,
					 lost < sent ? middle + half : 1 };
}

static double percent(double share)
{
	return share >= 0.1 ? round(100 * share) : 100 * share;
}

struct rscope_text rscope_loss_text(uint64_t lost, uint64_t sent)
{
	struct rscope_interval interval = rscope_loss_interval(lost, sent);
	double figures[] = { percent((double)lost / (double)sent), percent(interval.low),
			     percent(interval.high) };
	struct rscope_text text;

	snprintf(text.s, sizeof(text.s), "%.*g%% (%.*g to %.*g%%)", 2 + (figures[0] > 99),
		 figures[0], 2 + (figures[1] > 99), figures[1], 2 + (figures[2] > 99), figures[2]);
	return text;
}

struct rscope_probe_case rscope_sum_cases(const struct rscope_probe_series *series,
					  enum rscope_case_verdict best,
					  enum rscope_case_verdict worst)
{
	struct rscope_probe_case sum = { 0 };

	rscope_list_for_each(each, &series->cases) {
		if (each->verdict < best || each->verdict > worst)
			continue;
		sum.value++;
		sum.sent += each->sent;
		sum.lost += each->lost;
		sum.of_job |= each->of_job;
		sum.median_ns = rscope_max(sum.median_ns, each->median_ns);
	}
	return sum;
}

struct rscope_probe_case rscope_background(const struct rscope_probe_direction *direction)
{
	const struct rscope_probe_series *all[] = { &direction->ports, &direction->dscps,
						    direction->loses_acks ? NULL
									  : &direction->sizes };
	struct rscope_probe_case sum = { 0 };

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(all) && all[i]; i++) {
		struct rscope_probe_case part =
			rscope_sum_cases(all[i], RSCOPE_CASE_FINE, RSCOPE_CASE_SLOW);

		sum.sent += part.sent;
		sum.lost += part.lost;
	}
	return sum;
}

bool rscope_is_same_host(const struct rscope_probe *one, const struct rscope_probe *other)
{
	return one->host_id ? one->host_id == other->host_id : !strcmp(one->target, other->target);
}

void rscope_probe_note(struct rscope_probe *probe, const char *format, ...)
{
	struct rscope_probe_note *note = rscope_list_add(&probe->notes);
	va_list arguments;

	if (!note)
		return;
	va_start(arguments, format);
	vsnprintf(note->text, sizeof(note->text), format, arguments);
	va_end(arguments);
	rscope_defuse(note->text);
}
