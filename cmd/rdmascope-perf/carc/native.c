// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* 'carc --native': bursts without the control law and with it, in turn. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "burst.h"
#include "host/cache/probe.h"
#include "host/cache/size.h"

/* Returns false, with the reason, if they cannot be counted. */
static bool open_misses(struct rscope_perf_sum *misses, struct rscope_error *why)
{
	struct rscope_perf_event event;
	int err;

	if (rscope_perf_event_named(carc.llc_misses, &event, why))
		quit(PERF_USAGE, "%s", why->text);
	err = rscope_perf_add_thread(misses, &event, 0);
	if (err == -EACCES || err == -EPERM)
		rscope_fail(why, -err, "no permission to count %s", event.name);
	else if (err)
		rscope_fail(why, -err, "no PMU here counts %s", event.name);
	return !err;
}

static json_t *describe(struct bursts *bursts)
{
	json_t *run = allocated(
		json_pack("{sb sb}", "carc", bursts->controlled, "verified", !bursts->corrupt));
	double ns_per_byte = samples_finish(&bursts->ns_per_byte).p50;

	put_whole(run, "bytes", (double)bursts->processed);
	put_whole(run, "throughput_bytes_per_second", RSCOPE_SECOND / ns_per_byte);
	put_whole(run, "overall_bytes_per_second",
		  (double)bursts->processed / (double)bursts->ns * RSCOPE_SECOND);
	put_real(run, "let_go_part",
		 bursts->controlled ? (double)bursts->let_go_ns / (double)bursts->ns : NAN);
	put_real(run, "ns_per_byte", ns_per_byte);
	put_real(run, "write_ns_per_byte", samples_finish(&bursts->write_ns_per_byte).p50);
	put_real(run, "read_ns_per_byte", samples_finish(&bursts->read_ns_per_byte).p50);
	put_real(run, "idle_ns_per_byte", samples_finish(&bursts->idle_ns_per_byte).p50);
	put_real(run, "llc_misses_per_line", samples_finish(&bursts->misses_per_line).p50);
	put_backlog(run, &bursts->backlog, bursts->peak_backlog);
	put_whole(run, "least_budget_bytes",
		  bursts->controlled ? (double)bursts->least_budget : NAN);
	put_times(run, "completion", &bursts->completions);
	put_times(run, "burst_completion", &bursts->burst_completions);
	return run;
}

static json_t *measure(struct rscope_perf_sum *misses)
{
	char *arena = allocated(rscope_cache_arena(carc.ring));
	json_t *runs = json_array();
	struct bursts both[2];

	for (int controlled = 0; controlled <= 1; controlled++)
		both[controlled] = (struct bursts){ arena, misses, .controlled = controlled };
	/* In turn, so that what else the host does falls on both alike. */
	for (uint64_t i = 0; i < 2 * carc.repeats; i++)
		if (wants_run(i % 2))
			run_burst(&both[i % 2]);
	for (int controlled = 0; controlled <= 1; controlled++)
		if (wants_run(controlled))
			append(runs, describe(&both[controlled]));
	free(arena);
	return runs;
}

int run_native(void)
{
	const char *buffers = carc.buffers == AS_POOL ? "pool" : "ring";
	struct rscope_perf_sum misses = { 0 };
	struct rscope_error why;
	bool counted = open_misses(&misses, &why);
	json_t *report = start_report();

	rscope_stay_on_cpu();
	put(report, "native", json_true());
	put(report, "buffers", json_string(buffers));
	put_whole(report, "budget_bytes", (double)carc.budget);
	put_whole(report, "llc_bytes", rscope_llc_bytes() ? (double)rscope_llc_bytes() : NAN);
	put_whole(report, "repeats", (double)carc.repeats);
	put(report, "llc_misses_missing", counted ? json_null() : json_string(why.text));
	put(report, "runs", measure(counted ? &misses : NULL));
	rscope_perf_close(&misses);
	if (!common.json) {
		printf("Medians of %s of %s through a %s, with a budget of %s.\n",
		       rscope_count_text(carc.repeats, "burst").s,
		       rscope_bytes_text((double)carc.burst).s, buffers,
		       rscope_bytes_text((double)carc.budget).s);
		if (!counted)
			printf("CARC runs on credits alone: %s.\n", why.text);
	}
	return finish_report(report);
}
