// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A probe's report for a person: what was tried for one path, or a matrix for many. */
#include "proto/probe.h"
#include "findings/probe/verdicts.h"
#include "format/text/report.h"
#include "util/hash.h"

#define HOST_COLUMN 24
#define RAIL_COLUMN 12

static void write_cases(const struct report *report, const struct rscope_probe_series *series)
{
	rscope_list_for_each(each, &series->cases)
		if (report->everything || (each->of_job && series->cases.count > 1))
			fprintf(report->out, "    %5u  %-5s  lost %u of %u, %s; latency %s%s\n",
				each->value, rscope_case_verdict_name(each->verdict), each->lost,
				each->sent,
				each->sent ? rscope_loss_text(each->lost, each->sent).s : "-",
				each->timed ? rscope_duration_text(each->median_ns).s : "-",
				each->of_job ? "; the job's" : "");
}

static void write_series(const struct report *report, const char *name,
			 const struct rscope_probe_series *series)
{
	struct rscope_probe_case rest =
		rscope_sum_cases(series, RSCOPE_CASE_FINE, RSCOPE_CASE_SLOW);
	uint64_t quickest_ns = 0;
	struct rscope_text count, loss = { "-" }, latency = { "-" };

	if (!rest.sent)
		return;
	rscope_list_for_each(each, &series->cases)
		if (each->verdict <= RSCOPE_CASE_SLOW)
			quickest_ns = rscope_earlier(quickest_ns, each->median_ns);
	snprintf(count.s, sizeof(count.s), "%u of %zu", rest.value, series->cases.count);
	snprintf(loss.s, sizeof(loss.s), "%u of %u, %.32s", rest.lost, rest.sent,
		 rscope_loss_text(rest.lost, rest.sent).s);
	if (quickest_ns)
		snprintf(latency.s, sizeof(latency.s), "%.24s to %.24s",
			 rscope_duration_text(quickest_ns).s,
			 rscope_duration_text(rest.median_ns).s);
	fprintf(report->out, "  %-14s %-11s %-36s %s\n", name, count.s, loss.s, latency.s);
	write_cases(report, series);
}

static void write_direction(const struct report *report,
			    const struct rscope_probe_direction *direction)
{
	if (!direction->ports.cases.count)
		return;
	fprintf(report->out, "%s -> %s\n  %-14s %-11s %-36s %s\n",
		rscope_addr_text(&direction->src).s, rscope_addr_text(&direction->dst).s, "VARIED",
		"PASSING", "THOSE LOST (95% INTERVAL)", "MEDIAN ROUND TRIPS");
	write_series(report, direction->source_port ? "source ports" : "nothing",
		     &direction->ports);
	write_series(report, "DSCPs", &direction->dscps);
	write_series(report, "sizes", &direction->sizes);
	if (direction->largest_payload)
		fprintf(report->out, "  The largest payload that arrived has %u bytes.\n",
			direction->largest_payload);
	fputc('\n', report->out);
}

static void write_probe(const struct report *report, const struct rscope_probe *probe)
{
	if (!*probe->rail.s)
		return;
	fprintf(report->out, "%s here, to %s on %s (%s)\n", probe->rail.s, probe->remote_port.s,
		probe->target, probe->host);
	rscope_list_for_each(pair, &probe->pairs)
		if (pair->works || *pair->trouble)
			wrap(report->out, 2, "%s, GID %u here (%s) and %u there (%s): %s.",
			     pair->local.type, pair->local.index,
			     rscope_addr_text(&pair->local.address).s, pair->remote.index,
			     rscope_addr_text(&pair->remote.address).s,
			     pair->works ? "works" : pair->trouble);
	rscope_list_for_each(note, &probe->notes)
		wrap(report->out, 2, "%s", note->text);
	fputc('\n', report->out);
	for (int way = 0; way < RSCOPE_PROBE_WAYS; way++)
		write_direction(report, &probe->directions[way]);
}

static bool begins_column(const struct rscope_probing *probing, const struct rscope_probe *probe)
{
	for (const struct rscope_probe *earlier = probing->probes.items; earlier < probe; earlier++)
		if (!strcmp(earlier->rail.s, probe->rail.s))
			return false;
	return *probe->rail.s;
}

static bool begins_row(const struct rscope_probing *probing, const struct rscope_probe *probe)
{
	for (const struct rscope_probe *earlier = probing->probes.items; earlier < probe; earlier++)
		if (rscope_is_same_host(earlier, probe))
			return false;
	return true;
}

static const char *cell_of(const struct rscope_probing *probing, const struct rscope_probe *row,
			   const char *rail)
{
	const char *cell = "-";

	rscope_list_for_each(probe, &probing->probes) {
		if (!rscope_is_same_host(probe, row) ||
		    (*probe->rail.s && strcmp(probe->rail.s, rail) != 0))
			continue;
		if (rscope_probe_fault(probe))
			return rscope_probe_fault(probe);
		cell = "ok";
	}
	return cell;
}

static void write_matrix(const struct report *report, const struct rscope_probing *probing)
{
	const char *rails[RSCOPE_PROBE_PORTS] = { "" };
	size_t count = 0;

	rscope_list_for_each(probe, &probing->probes)
		if (count < RSCOPE_ARRAY_SIZE(rails) && begins_column(probing, probe))
			rails[count++] = probe->rail.s;
	count = count ?: 1;
	fprintf(report->out, "%-*s", HOST_COLUMN, "HOST");
	for (size_t i = 0; i < count; i++)
		fprintf(report->out, " %-*s", i + 1 < count ? RAIL_COLUMN : 0, rails[i]);
	rscope_list_for_each(row, &probing->probes) {
		if (!begins_row(probing, row))
			continue;
		fprintf(report->out, "\n%-*s", HOST_COLUMN, row->target);
		for (size_t i = 0; i < count; i++)
			fprintf(report->out, " %-*s", i + 1 < count ? RAIL_COLUMN : 0,
				cell_of(probing, row, rails[i]));
	}
	fputs("\n\n", report->out);
	if (*probing->summary) {
		wrap(report->out, 0, "%s", probing->summary);
		fputc('\n', report->out);
	}
}

/* A matrix hides each probe's details, but not what was skipped. */
static void write_distinct_notes(const struct report *report, const struct rscope_probing *probing)
{
	struct rscope_hash said;

	rscope_hash_init(&said, 0);
	rscope_list_for_each(probe, &probing->probes) {
		rscope_list_for_each(note, &probe->notes) {
			struct rscope_key key = rscope_text_key("%s", note->text);

			if (!rscope_hash_find(&said, &key))
				wrap(report->out, 0, "For %s, and perhaps others: %s",
				     probe->target, note->text);
			rscope_hash_find_or_add(&said, &key);
		}
	}
	rscope_hash_clear(&said);
	fputs("--all gives each probe's GID pairs, loss and latency.\n", report->out);
}

void rscope_report_probes(const struct report *report)
{
	const struct rscope_snapshot *snapshot = report->snapshot;
	const struct rscope_probing *probing = &snapshot->probing;
	bool has_many = probing->probes.count > 1;

	fprintf(report->out, "%s: %s, over %s from %.19sZ\n\n", snapshot->source,
		rscope_count_text(probing->probes.count, "probe").s,
		rscope_duration_text(rscope_elapsed(snapshot->start_ns, snapshot->now_ns)).s,
		rscope_time_text(rscope_wall_time(snapshot, snapshot->start_ns)).s);
	if (has_many)
		write_matrix(report, probing);
	if (snapshot->findings.count)
		rscope_report_findings(report);
	else
		wrap(report->out, 0,
		     "No findings: no path, class or size that was tried stands out, in either direction. A probe sends little, so it shows no loss that only a job's load brings about.");
	if (!snapshot->findings.count)
		fputc('\n', report->out);
	if (has_many && !report->everything)
		write_distinct_notes(report, probing);
	else
		rscope_list_for_each(probe, &probing->probes)
			write_probe(report, probe);
}
