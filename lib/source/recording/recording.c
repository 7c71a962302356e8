// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A source that is an agent's JSON Lines. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include "findings/incident/timeline.h"
#include "format/json/read.h"
#include "model/history/history.h"
#include "source/hosts/merge.h"
#include "source/recording/hosts.h"
#include "source/recording/plan.h"
#include "source/recording/window.h"

/* Few enough to leave room for the warnings about the recording itself. */
#define MOST_AGENT_WARNINGS 100

struct recording {
	struct rscope_source source;
	struct rscope_recording_parts parts;
	size_t lines_taken;
	uint32_t baseline_run; /* the latest that has lines before the window */
	struct rscope_pool flows;
	struct rscope_window window;
	struct rscope_hash agent_warnings; /* that have been passed on */
	struct rscope_history *history;	   /* or NULL */
	bool exhausted;
	bool has_sums; /* some line inside the window has */

	rscope_host_lines_list hosts;
	const char *host; /* that is being read, among several */
	struct rscope_moment since;
	struct rscope_moment until;
	struct rscope_merger merger;
	uint64_t repeated_warnings; /* that another host's agent had given */
};

/* They tell what the agent could not see. Each of its lines repeats them all. */
static int pass_on_warnings(struct recording *recording, const json_t *report)
{
	struct rscope_snapshot *snapshot = &recording->source.snapshot;
	struct rscope_hash *seen = &recording->agent_warnings;
	const json_t *warning;
	size_t i;

	json_array_foreach(json_object_get(report, "warnings"), i, warning) {
		const char *text = json_string_value(warning);
		struct rscope_key key = rscope_text_key("%s", text ?: "");
		size_t host = snapshot->chronicle.hosts.count,
		       *latest_host = rscope_hash_find(seen, &key);

		if (latest_host) {
			recording->repeated_warnings += *latest_host != host;
			*latest_host = host;
		}
		if (!text || seen->count > MOST_AGENT_WARNINGS || latest_host)
			continue;
		latest_host = rscope_hash_find_or_add(seen, &key);
		if (!latest_host)
			return -ENOMEM;
		*latest_host = host;
		if (seen->count > MOST_AGENT_WARNINGS)
			rscope_snapshot_warn(snapshot, "the agent gave more warnings; see its log");
		else
			rscope_snapshot_warn(snapshot, "by %s the agent had warned: %s",
					     rscope_time_text(snapshot->now_ns).s, text);
	}
	return 0;
}

static void tell_of_sums(struct recording *recording)
{
	struct rscope_source *source = &recording->source;

	if (recording->has_sums || !source->snapshot.omitted_flows)
		return;
	recording->has_sums = true;
	rscope_snapshot_warn(
		&source->snapshot,
		"at %s the agent summed %s, so flows, peers and RTTs are only of those that it listed, %s; record with --listed-flows 0 to list all",
		rscope_time_text(source->snapshot.now_ns).s,
		rscope_count_text(source->snapshot.omitted_flows, "healthy flow").s,
		rscope_filter_is_set(&source->collector.options.filter)
			? "and so are the totals, under a filter"
		: recording->host
			? "and the totals count a summed flow once for each host that saw it"
			: "though the totals have all");
}

/* Returns 1 if the line is inside the window, 0 if it is not, or a negative errno. */
static int take_line(struct recording *recording, struct rscope_error *error)
{
	const struct rscope_line *line = &recording->parts.lines.items[recording->lines_taken++];
	struct rscope_source *source = &recording->source;
	bool inside = line->use == RSCOPE_LINE_INSIDE;
	json_t *report;
	int err = rscope_read_recorded_line(&recording->parts, line, &report, error);

	if (!inside)
		recording->baseline_run = line->run;
	if (err || !report)
		return err;
	/* If every line before the window was damaged, this one has their counts too. */
	if (recording->baseline_run == line->run && recording->window.previous_run != line->run)
		inside = false;
	err = rscope_read_json(&source->snapshot, &recording->flows, report);
	err = err ?: rscope_window_add(&recording->window, &source->snapshot, inside);
	if (!err && recording->history)
		rscope_history_take(recording->history, recording->host ?: "", &source->snapshot,
				    inside);
	if (!err && inside) {
		tell_of_sums(recording);
		err = pass_on_warnings(recording, report);
	}
	json_decref(report);
	return err ? rscope_out_of_memory(error) : inside;
}

/* Reads on to the next line that is inside the window. */
static int advance(struct recording *recording, struct rscope_error *error)
{
	int result = 0;

	while (!result && recording->lines_taken < recording->parts.lines.count)
		result = take_line(recording, error);
	if (result)
		return result < 0 ? result : 0;
	recording->exhausted = true;
	eventfd_write(recording->source.done_fd, 1);
	return 0;
}

static int refuse_damage(struct rscope_error *error)
{
	return rscope_fail(error, EBADMSG,
			   "the lines of that window are damaged; copy the recording again");
}

static int finish_snapshot(struct recording *recording, struct rscope_error *error)
{
	struct rscope_source *source = &recording->source;
	struct rscope_snapshot *snapshot = &source->snapshot;
	struct rscope_filter jobs = { .whose = source->collector.options.filter.whose };

	snapshot->recorded = true;
	/* A verdict on one process, address or QP would lack the evidence that clears its peers. */
	rscope_filter_imported(snapshot, &jobs);
	if ((snapshot->ended && rscope_judge_incident(snapshot)) ||
	    rscope_collect_imported(&source->collector) ||
	    (snapshot->ended && rscope_write_timeline(snapshot)))
		return rscope_out_of_memory(error);
	return 0;
}

/* Leaves that host's lines, and no others, to be planned and taken. */
static void turn_to(struct recording *recording, struct rscope_host_lines *host)
{
	free(recording->parts.lines.items);
	recording->parts.lines = host->lines;
	host->lines = (rscope_line_list){ 0 };
	recording->lines_taken = recording->baseline_run = 0;
	rscope_window_free(&recording->window);
	rscope_window_init(&recording->window);
}

static int note_host(struct recording *recording, const struct rscope_host_lines *host)
{
	struct rscope_snapshot *snapshot = &recording->source.snapshot;
	struct rscope_recorded_host *noted = rscope_list_add(&snapshot->chronicle.hosts);

	if (!noted)
		return -ENOMEM;
	*noted = host->about;
	if (recording->window.start_ns) {
		noted->start_ns = snapshot->start_ns;
		noted->end_ns = snapshot->now_ns;
	}
	return rscope_note_addresses(noted, snapshot);
}

static int refresh_one(struct rscope_source *source, struct rscope_error *error)
{
	struct recording *recording = (struct recording *)source;
	int err;

	do
		err = advance(recording, error);
	while (!err && source->snapshot.ended && !recording->exhausted);
	if (err)
		return err;
	if (recording->exhausted && !recording->window.start_ns)
		return refuse_damage(error);
	if (source->snapshot.ended && (rscope_window_show(&recording->window, &source->snapshot) ||
				       note_host(recording, recording->hosts.items)))
		return rscope_out_of_memory(error);
	return finish_snapshot(recording, error);
}

/* A host with no line in the window may be the one that died, so its addresses are wanted. */
static int take_newest_line(struct recording *recording, const struct rscope_host_lines *host,
			    struct rscope_error *error)
{
	json_t *report;
	int err = rscope_read_recorded_line(&recording->parts, &host->newest, &report, error);

	if (err)
		return err;
	err = rscope_read_json(&recording->source.snapshot, &recording->flows, report);
	json_decref(report);
	return err ? rscope_out_of_memory(error) : 0;
}

static void name_warnings(struct rscope_snapshot *snapshot, uint64_t earlier, const char *host)
{
	for (size_t i = rscope_elapsed(snapshot->warnings_dropped, earlier);
	     i < snapshot->warnings.count; i++) {
		struct rscope_warning plain = snapshot->warnings.items[i];

		snprintf(snapshot->warnings.items[i].text, sizeof(plain.text), "%.63s: %.440s",
			 host, plain.text);
		rscope_defuse(snapshot->warnings.items[i].text);
	}
}

/* Only one host's window is in memory at a time. */
static int add_host(struct recording *recording, struct rscope_host_lines *host,
		    struct rscope_error *error)
{
	struct rscope_snapshot *snapshot = &recording->source.snapshot;
	uint64_t warnings = snapshot->warnings_dropped + snapshot->warnings.count;
	int err;

	turn_to(recording, host);
	recording->host = host->about.name;
	err = rscope_plan_recording(&recording->parts, recording->since, recording->until, error);
	while (err >= 0 && recording->lines_taken < recording->parts.lines.count)
		err = take_line(recording, error);
	if (err >= 0 && !recording->window.start_ns)
		err = refuse_damage(error);
	if (err == -ENODATA || err == -EBADMSG) {
		rscope_snapshot_warn(snapshot, "%s", error->text);
		err = take_newest_line(recording, host, error);
	} else if (err >= 0 &&
		   (rscope_window_show(&recording->window, snapshot) ||
		    rscope_merge_host(&recording->merger, snapshot, host->about.name))) {
		err = rscope_out_of_memory(error);
	}
	name_warnings(snapshot, warnings, host->about.name);
	if (err < 0)
		return err;
	return note_host(recording, host) ? rscope_out_of_memory(error) : 0;
}

static int refresh_several(struct rscope_source *source, struct rscope_error *error)
{
	struct recording *recording = (struct recording *)source;

	rscope_list_for_each(host, &recording->hosts) {
		int err = add_host(recording, host, error);

		if (err)
			return err;
	}
	if (!recording->merger.sum.start_ns)
		return rscope_fail(
			error, ENODATA,
			"none of the %zu hosts has a line in that window; for one, %s",
			recording->hosts.count,
			source->snapshot.warnings.items[source->snapshot.warnings.count - 1].text);
	if (recording->repeated_warnings)
		rscope_snapshot_warn(
			&source->snapshot,
			"other hosts' agents gave the same warnings, %s in all; read one host's files for its own",
			rscope_count_text(recording->repeated_warnings, "time").s);
	if (rscope_show_merged(&recording->merger, &source->snapshot))
		return rscope_out_of_memory(error);
	return finish_snapshot(recording, error);
}

static double progress(const struct rscope_source *source)
{
	const struct recording *recording = (const struct recording *)source;

	if (source->snapshot.ended)
		return 1;
	return (double)recording->lines_taken / (double)recording->parts.lines.count;
}

static void release(struct rscope_source *source)
{
	struct recording *recording = (struct recording *)source;

	rscope_close_recording_parts(&recording->parts);
	rscope_free_host_lines(&recording->hosts);
	rscope_merger_free(&recording->merger);
	rscope_hash_clear(&recording->agent_warnings);
	rscope_window_free(&recording->window);
	rscope_pool_clear(&recording->flows);
}

/* Seconds count from the start of the earliest agent, on whichever host. */
static struct rscope_moment for_all_hosts(struct rscope_moment moment, uint64_t start_ns)
{
	if (moment.kind != RSCOPE_RELATIVE)
		return moment;
	return (struct rscope_moment){ RSCOPE_ABSOLUTE, start_ns + moment.ns };
}

static int open_several(struct recording *recording, const struct rscope_source_options *options,
			struct rscope_error *error)
{
	static const struct rscope_source_ops ops = { .refresh = refresh_several,
						      .release = release };
	const struct rscope_host_lines *hosts = recording->hosts.items;
	uint64_t start_ns = 0;

	if (options->line_by_line)
		return rscope_fail(
			error, EINVAL,
			"these are recordings of %zu hosts, such as %s (%s) and %s (%s), and a replay shows one host's screen; give one host's files, or all to 'rdmascope read' for one timeline",
			recording->hosts.count, hosts[0].about.name, hosts[0].about.file,
			hosts[1].about.name, hosts[1].about.file);
	rscope_list_for_each(host, &recording->hosts)
		start_ns = rscope_earlier(start_ns, host->start_ns);
	recording->since = for_all_hosts(options->since, start_ns);
	recording->until = for_all_hosts(options->until, start_ns);
	recording->source.ops = &ops;
	return 0;
}

int rscope_open_recording(const struct rscope_source_options *options,
			  struct rscope_source **opened, struct rscope_error *error)
{
	static const struct rscope_source_ops ops = { .refresh = refresh_one,
						      .progress = progress,
						      .release = release };
	struct recording *recording = calloc(1, sizeof(*recording));
	struct rscope_source *source;
	int err;

	if (!recording)
		return rscope_out_of_memory(error);
	source = *opened = &recording->source;
	source->ops = &ops;
	recording->history = options->history;
	source->done_fd = eventfd(!options->line_by_line, EFD_CLOEXEC);
	if (source->done_fd < 0)
		return rscope_fail(error, errno, "cannot make an eventfd: %m");
	rscope_hash_init(&recording->agent_warnings, sizeof(size_t));
	rscope_window_init(&recording->window);
	rscope_collector_init(&source->collector, &options->collector, NULL, &source->snapshot);
	err = rscope_open_recording_parts(&recording->parts, options->files, options->file_count,
					  &source->snapshot, error);
	err = err ?: rscope_tell_hosts_apart(&recording->parts, &recording->hosts, error);
	if (err)
		return err;
	if (recording->hosts.count > 1)
		return open_several(recording, options, error);
	if (recording->hosts.count)
		turn_to(recording, recording->hosts.items);
	return rscope_plan_recording(&recording->parts, options->since, options->until, error);
}
