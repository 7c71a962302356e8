// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "tally.h"

static void add_samples(struct samples *sum, const struct samples *more)
{
	for (size_t i = 0; i < more->values.count; i++)
		samples_add(sum, more->values.items[i]);
}

static void add_tally(struct tally *sum, const struct tally *more)
{
	sum->ns += more->ns;
	sum->arrived += more->arrived;
	for (size_t i = 0; i < carc.senders; i++)
		sum->processed[i] += more->processed[i];
	sum->peak_backlog = rscope_max(sum->peak_backlog, more->peak_backlog);
	add_samples(&sum->backlog, &more->backlog);
	add_samples(&sum->completions, &more->completions);
}

static void put_tally(json_t *object, struct tally *tally)
{
	double seconds = (double)tally->ns / RSCOPE_SECOND;
	json_t *shares = json_array();
	double processed = 0;

	for (size_t i = 0; i < carc.senders; i++)
		processed += (double)tally->processed[i];
	for (size_t i = 0; i < carc.senders; i++)
		append(shares, json_real(processed ? (double)tally->processed[i] / processed : 0));
	put_whole(object, "throughput_bytes_per_second", processed / seconds);
	put_whole(object, "arrival_bytes_per_second", (double)tally->arrived / seconds);
	put_backlog(object, &tally->backlog, tally->peak_backlog);
	put(object, "shares", shares);
	put_whole(object, "flows", (double)tally->completions.values.count);
	put_times(object, "completion", &tally->completions);
	*tally = (struct tally){ 0 };
}

void put_phases(json_t *run, struct tally *phases)
{
	json_t *list = json_array();
	struct tally whole = { 0 };

	for (size_t i = 0; i < carc.phases; i++) {
		json_t *phase = json_object();

		add_tally(&whole, &phases[i]);
		put_whole(phase, "speed_bytes_per_second", (double)carc.speeds[i]);
		put_tally(phase, &phases[i]);
		append(list, phase);
	}
	put_tally(run, &whole);
	put(run, "phases", list);
}
