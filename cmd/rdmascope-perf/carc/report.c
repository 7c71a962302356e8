// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The runs of 'rdmascope-perf carc', side by side. */
#include <math.h>

#include "carc.h"

static const struct row rows[] = {
	{ "throughput_bytes_per_second", "throughput", IN_BYTES_A_SECOND },
	{ "overall_bytes_per_second", "  over all bursts", IN_BYTES_A_SECOND },
	{ "let_go_part", "part of the time let go", AS_FRACTION },
	{ "arrival_bytes_per_second", "arrival rate", IN_BYTES_A_SECOND },
	{ "ns_per_byte", "cost", IN_NS_A_BYTE },
	{ "write_ns_per_byte", "  of writing", IN_NS_A_BYTE },
	{ "read_ns_per_byte", "  of reading", IN_NS_A_BYTE },
	{ "idle_ns_per_byte", "  of waiting for credit", IN_NS_A_BYTE },
	{ "llc_misses_per_line", "LLC misses a line", AS_FRACTION },
	{ "least_budget_bytes", "budget at its least", IN_BYTES },
	{ "backlog_p50_bytes", "backlog p50", IN_BYTES },
	{ "backlog_p99_bytes", "backlog p99", IN_BYTES },
	{ "backlog_max_bytes", "backlog max", IN_BYTES },
	{ "shares", "senders' shares", AS_PERCENTAGES },
	{ "flows", "flows completed", AS_COUNT },
	{ "completion_p50_ns", "flow completion p50", IN_NS },
	{ "completion_p99_ns", "flow completion p99", IN_NS },
	{ "burst_completion_p50_ns", "  from the burst's start, p50", IN_NS },
	{ "burst_completion_p99_ns", "  from the burst's start, p99", IN_NS },
	{ "verified", "data verified", AS_YES_OR_NO },
	{ "qp_errors", "QP errors", AS_COUNT },
	{ 0 },
};

void put_backlog(json_t *object, struct samples *backlog, uint64_t peak)
{
	struct percentiles found = samples_finish(backlog);

	put_whole(object, "backlog_p50_bytes", found.p50);
	put_whole(object, "backlog_p99_bytes", found.p99);
	put_whole(object, "backlog_max_bytes", isnan(found.max) ? NAN : (double)peak);
}

void put_times(json_t *object, const char *name, struct samples *times)
{
	struct percentiles found = samples_finish(times);
	char key[64];

	snprintf(key, sizeof(key), "%s_p50_ns", name);
	put_whole(object, key, found.p50);
	snprintf(key, sizeof(key), "%s_p99_ns", name);
	put_whole(object, key, found.p99);
}

static void print_text(json_t *const *runs, size_t count)
{
	size_t phases = json_array_size(json_object_get(runs[0], "phases"));
	const char *names[2];

	printf("Messages of %s and flows of %s, into %s of buffers.\n",
	       rscope_bytes_text((double)carc.size).s,
	       rscope_bytes_text((double)(carc.flow_messages * carc.size)).s,
	       rscope_bytes_text((double)carc.ring).s);
	for (size_t i = 0; i < count; i++)
		names[i] = json_is_true(json_object_get(runs[i], "carc")) ? "with CARC"
									  : "without CARC";
	for (size_t phase = 0; phases > 1 && phase < phases; phase++) {
		json_t *columns[2];
		char title[128];

		for (size_t i = 0; i < count; i++)
			columns[i] = json_array_get(json_object_get(runs[i], "phases"), phase);
		snprintf(title, sizeof(title), "Phase %zu, at %s/s", phase + 1,
			 rscope_bytes_text((double)carc.speeds[phase]).s);
		print_heading(title, names, count);
		print_rows(rows, columns, count);
	}
	print_heading(phases > 1 ? "All phases" : "", names, count);
	print_rows(rows, runs, count);
}

/* Each figure with CARC, divided by the same without. */
static json_t *ratios(json_t *const *runs)
{
	json_t *found = allocated(json_object());

	for (const struct row *row = rows; row->key; row++) {
		const json_t *without = json_object_get(runs[0], row->key);
		const json_t *with = json_object_get(runs[1], row->key);

		if (row->unit != AS_COUNT && json_is_number(without) && json_is_number(with))
			put_real(found, row->key,
				 json_number_value(with) / json_number_value(without));
	}
	return found;
}

static bool is_faulty(const json_t *run)
{
	return json_is_false(json_object_get(run, "verified")) ||
	       json_integer_value(json_object_get(run, "qp_errors"));
}

json_t *start_report(void)
{
	json_t *report = allocated(json_pack("{ss}", "benchmark", "carc"));

	put_whole(report, "size", (double)carc.size);
	put_whole(report, "ring_bytes", (double)carc.ring);
	put_whole(report, "flow_bytes", (double)(carc.flow_messages * carc.size));
	return report;
}

int finish_report(json_t *report)
{
	const json_t *list = json_object_get(report, "runs");
	json_t *runs[2] = { json_array_get(list, 0), json_array_get(list, 1) };
	int status = is_faulty(runs[0]) || is_faulty(runs[1]) ? PERF_FAULTY : 0;

	if (runs[1])
		put(report, "ratios", ratios(runs));
	if (common.json)
		print_json(report);
	else
		print_text(runs, runs[1] ? 2 : 1);
	json_decref(report);
	return status;
}
