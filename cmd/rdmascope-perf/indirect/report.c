// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The methods of 'rdmascope-perf indirect', side by side. */
#include "indirect.h"

static const struct row rows[] = {
	{ "p50_ns", "latency p50", IN_NS },
	{ "p99_ns", "latency p99", IN_NS },
	{ "throughput_bytes_per_second", "throughput", IN_BYTES_A_SECOND },
	{ "server_cpu_ns", "server's CPU time", IN_NS },
	{ "writes_checked", "writes checked", AS_COUNT },
	{ "verified", "data verified", AS_YES_OR_NO },
	{ 0 },
};

static json_t *figures(struct measurement *measured)
{
	struct percentiles latency = samples_finish(&measured->latencies);
	double bytes = (double)(indirect.plan.count * indirect.plan.size);
	json_t *found = allocated(json_pack("{ss ss sb}", "method", method_name(measured->method),
					    "asked", method_name(measured->asked), "verified",
					    measured->total.checked && !measured->total.wrong));

	put_whole(found, "writes_checked", (double)measured->total.checked);
	put_whole(found, "p50_ns", latency.p50);
	put_whole(found, "p99_ns", latency.p99);
	put_whole(found, "throughput_bytes_per_second",
		  bytes * RSCOPE_SECOND / (double)measured->elapsed_ns);
	put_whole(found, "server_cpu_ns", (double)measured->total.cpu_ns);
	return found;
}

int report_indirect(struct measurement *measurements, size_t count)
{
	const struct indirect_plan *plan = &indirect.plan;
	json_t *report = allocated(
		json_pack("{ss sI sI sI sb s[]}", "benchmark", "indirect", "size",
			  (json_int_t)plan->size, "count", (json_int_t)plan->count, "depth",
			  (json_int_t)plan->depth, "immediate", indirect.immediate, "methods"));
	const char *names[METHODS];
	json_t *columns[METHODS];
	bool verified = true;

	for (size_t i = 0; i < count; i++) {
		names[i] = method_name(measurements[i].method);
		columns[i] = figures(&measurements[i]);
		verified &= json_is_true(json_object_get(columns[i], "verified"));
		append(json_object_get(report, "methods"), columns[i]);
		if (plan->lanes == 1)
			json_object_update(report, columns[i]);
	}
	put(report, "verified", json_boolean(verified));
	if (common.json) {
		print_json(report);
	} else {
		printf("%s of %s by each method, %d at a time.\n",
		       rscope_count_text(plan->count, "write").s,
		       rscope_bytes_text((double)plan->size).s, (int)plan->depth);
		print_heading("", names, count);
		print_rows(rows, columns, count);
	}
	json_decref(report);
	return verified ? 0 : PERF_FAULTY;
}
