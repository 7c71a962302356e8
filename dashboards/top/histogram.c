// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An RTT histogram, as bars over a logarithmic time axis. */
#include "top/cells.h"
#include "top/views/detail.h"

/* Four doublings always take in three of the axis's round times. */
#define FEWEST_BUCKETS (4 * RSCOPE_RTT_STEPS)
#define WIDEST_BAR 3
#define NARROWEST_CHART 8

struct chart {
	int left;
	int first_bucket;
	int buckets_per_bar;
	int bar_width;
	int bar_count;
	uint64_t tallest;
	uint64_t bars[RSCOPE_RTT_BUCKETS];
};

static void plan(struct chart *chart, const struct rscope_histogram *histogram, int width)
{
	int first = (int)rscope_rtt_bucket(histogram->min_ns);
	int count = (int)rscope_rtt_bucket(histogram->max_ns) - first + 1;
	int padded = top_clamp(count + RSCOPE_RTT_STEPS / 2, FEWEST_BUCKETS, RSCOPE_RTT_BUCKETS);

	chart->first_bucket =
		top_clamp(first - (padded - count) / 2, 0, RSCOPE_RTT_BUCKETS - padded);
	chart->buckets_per_bar = (padded + width - 1) / width;
	chart->bar_count = (padded + chart->buckets_per_bar - 1) / chart->buckets_per_bar;
	chart->bar_width = top_clamp(width / chart->bar_count, 1, WIDEST_BAR);
	chart->tallest = 1;
	for (int i = 0; i < padded; i++) {
		uint64_t *bar = &chart->bars[i / chart->buckets_per_bar];

		*bar += histogram->buckets[chart->first_bucket + i];
		chart->tallest = rscope_max(chart->tallest, *bar);
	}
}

/* @level counts lines from the bottom. Heights round up, so that one outlier still shows. */
static void draw_level(struct top_pen *pen, const struct chart *chart, int level, int height)
{
	pen->x = chart->left;
	for (int i = 0; i < chart->bar_count; i++) {
		double share = (double)chart->bars[i] / (double)chart->tallest;
		int steps = (int)ceil(share * height * TOP_BAR_STEPS) - level * TOP_BAR_STEPS;

		for (int column = 0; column < chart->bar_width; column++)
			top_put(pen, TOP_GOOD,
				top_glyphs()->bars[top_clamp(steps, 0, TOP_BAR_STEPS)]);
	}
	top_end_line(pen);
}

/* The column of a time, counted from the chart's left. It may be off either side. */
static int column_of(const struct chart *chart, uint64_t ns)
{
	int bucket = (int)rscope_rtt_bucket(ns);
	double start = (double)rscope_bucket_start(bucket);
	double within = ((double)ns - start) / ((double)rscope_bucket_start(bucket + 1) - start);

	return (int)floor((bucket - chart->first_bucket + within) * chart->bar_width /
			  chart->buckets_per_bar);
}

static struct top_cell round_time(uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	size_t unit = 0;

	for (; ns >= 1000 && unit + 1 < RSCOPE_ARRAY_SIZE(units); unit++)
		ns /= 1000;
	return top_cell("%u%s", (unsigned int)ns, units[unit]);
}

static void draw_axis(struct top_pen *pen, const struct chart *chart)
{
	static const int multiples[] = { 1, 2, 5 };
	const int width = chart->bar_count * chart->bar_width;
	/* Where a doubling is narrower than a label, only powers of ten get one. */
	const bool roomy = RSCOPE_RTT_STEPS * chart->bar_width / chart->buckets_per_bar > 6;
	struct top_pen labels = *pen;

	labels.y++;
	for (pen->x = chart->left; pen->x < chart->left + width;)
		top_put(pen, TOP_DIM, top_glyphs()->rule);
	for (uint64_t decade = 100; decade <= 10 * RSCOPE_SECOND; decade *= 10) {
		for (size_t i = 0; i < (roomy ? RSCOPE_ARRAY_SIZE(multiples) : 1); i++) {
			struct top_cell label = round_time(decade * multiples[i]);
			int column = column_of(chart, decade * multiples[i]);
			int length = top_text_width(label.s);
			int x = top_clamp(chart->left + column - length / 2, 0, pen->end - length);

			if (column < 0 || column >= width || (labels.x && x <= labels.x))
				continue;
			pen->x = chart->left + column;
			top_put(pen, TOP_DIM, top_glyphs()->tick);
			labels.x = x;
			top_put(&labels, TOP_PLAIN, label.s);
		}
	}
	pen->y += 2;
	pen->x = 0;
}

void top_write_histogram(struct top_pen *pen, const struct rscope_histogram *histogram)
{
	struct chart chart = { .left = pen->indent };
	int height = top_clamp(LINES / 7, 3, 8);
	struct rscope_text peak;

	top_end_line(pen);
	if (pen->end - chart.left < NARROWEST_CHART)
		return;
	plan(&chart, histogram, pen->end - chart.left);
	peak = rscope_quantity_text((double)chart.tallest);
	pen->x = chart.left - top_text_width(peak.s) - 1;
	if (pen->x >= 0)
		top_put(pen, TOP_DIM, peak.s);
	for (int level = height - 1; level >= 0; level--)
		draw_level(pen, &chart, level, height);
	draw_axis(pen, &chart);
}
