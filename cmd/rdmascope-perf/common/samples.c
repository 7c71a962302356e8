// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "samples.h"

#include <math.h>

#include "perf.h"

void samples_add(struct samples *samples, double value)
{
	*(double *)allocated(rscope_list_add(&samples->values)) = value;
}

static int by_value(const void *a, const void *b)
{
	return rscope_compare(*(const double *)a, *(const double *)b);
}

static double percentile(const struct samples *sorted, size_t percent)
{
	size_t count = sorted->values.count;

	return count ? sorted->values.items[(count * percent + 99) / 100 - 1] : NAN;
}

struct percentiles samples_finish(struct samples *samples)
{
	struct percentiles found;

	rscope_list_sort(&samples->values, by_value);
	found = (struct percentiles){ percentile(samples, 50), percentile(samples, 99),
				      percentile(samples, 100) };
	free(samples->values.items);
	*samples = (struct samples){ 0 };
	return found;
}
