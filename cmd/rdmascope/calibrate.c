// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <inttypes.h>

#include "common/command.h"
#include "format/json/build.h"
#include "host/cache/probe.h"
#include "host/cache/size.h"

/* As --budget takes it. */
static struct rscope_text size_text(uint64_t bytes)
{
	bool whole = bytes % (1 << 20) == 0;
	struct rscope_text text;

	snprintf(text.s, sizeof(text.s), "%" PRIu64 "%c", bytes >> (whole ? 20 : 10),
		 whole ? 'M' : 'K');
	return text;
}

static void print_text(const struct rscope_cache_curve *curve,
		       const struct rscope_cache_point *knee)
{
	puts("Backlog  ns a byte, written and then read");
	for (const struct rscope_cache_point *point = curve->points;
	     point < curve->points + curve->count; point++)
		printf("%7s  %.4f%s\n", size_text(point->bytes).s, point->ns_per_byte,
		       point == knee ? "  <- the knee" : "");
	if (!knee) {
		printf("\nThe curve has no clear knee. Try again on a quiet host, or keep the default budget of %s.\n",
		       size_text(rscope_default_budget()).s);
		return;
	}
	printf("\nThe largest backlog costs %.1f times as much a byte. The default budget is %s.\n"
	       "For the agent's configuration:\n\nbudget = %s\n",
	       curve->points[curve->count - 1].ns_per_byte / knee->ns_per_byte,
	       size_text(rscope_default_budget()).s, size_text(knee->bytes).s);
}

static bool print_json(const struct rscope_cache_curve *curve,
		       const struct rscope_cache_point *knee)
{
	uint64_t llc_bytes = rscope_llc_bytes();
	json_t *points = json_array(), *report;

	for (size_t i = 0; i < curve->count; i++)
		points = then(points,
			      json_pack("{so sf}", "backlog_bytes", number(curve->points[i].bytes),
					"ns_per_byte", curve->points[i].ns_per_byte));
	report = json_pack("{so so so so}", "llc_bytes", number_if(llc_bytes, llc_bytes),
			   "default_budget_bytes", number(rscope_default_budget()), "budget_bytes",
			   knee ? number(knee->bytes) : json_null(), "points", points);
	if (!report)
		return false;
	json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(4));
	putchar('\n');
	json_decref(report);
	return true;
}

static int run_calibrate(struct settings *settings)
{
	struct rscope_cache_curve curve;
	struct rscope_error error;
	int err = rscope_cache_sweep(&curve, &error);

	if (!err && !settings->json)
		print_text(&curve, rscope_cache_knee(&curve));
	else if (!err && !print_json(&curve, rscope_cache_knee(&curve)))
		err = rscope_out_of_memory(&error);
	return err ? complain(&error, EXIT_REFUSED) : flush_output();
}

const struct command calibrate_command = {
	.name = "calibrate",
	.synopsis = "[--json]",
	.summary = "Measure how much backlog the cache holds, for the agent's --budget.",
	.examples = "  rdmascope calibrate\n"
		    "  taskset -c 8 rdmascope calibrate --json\n",
	.options = FOR_JSON,
	.run = run_calibrate,
};
