// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "outputs.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "../common/session.h"
#include "findings/diagnosis.h"
#include "model/verbs/shown.h"

/* More would cost the agent too much at each update, and nobody scrolls that far. */
#define CLIENT_FLOWS 5000
#define CLIENT_QPS 5000

/* A source may tell of a change late, so it is news for two updates and this much more. */
#define LATE_NEWS_NS (2 * RSCOPE_SECOND)

/* How long an event is repeated in the JSON Lines, beyond the update that first has it. */
#define RECENT_EVENT_NS (600 * RSCOPE_SECOND)

/* How long the files have to finish, after a signal. */
#define PATIENCE_MS 2000
#define NAP_MS 2

/* Three times as long as Prometheus waits by default. */
#define SCRAPE_NS (30 * RSCOPE_SECOND)

/* A page is stale after so many intervals, and the time that a slow update may take. */
#define FRESH_INTERVALS 3
#define SLOW_UPDATE_NS (15 * RSCOPE_SECOND)

static int write_prometheus(FILE *out, const void *context)
{
	const struct outputs *outputs = context;
	struct rscope_prometheus_options options = outputs->settings->prometheus;

	options.ledger = &outputs->ledger;
	return rscope_write_prometheus(out, outputs->snapshot, &options);
}

/* @report is a shallow copy. */
static int write_bounded(FILE *out, const struct outputs *outputs, struct rscope_snapshot *report,
			 struct rscope_qp_bounds bounds)
{
	int err;

	bounds.lately_ns = rscope_elapsed(LATE_NEWS_NS, outputs->earlier_updates_ns[1]);
	err = rscope_choose_qps(&report->host, &bounds) ?: rscope_write_json(out, report, true);
	free(report->host.qps.items);
	return err;
}

static int write_json_line(FILE *out, const void *context)
{
	const struct outputs *outputs = context;
	/* A QP takes about 1 kB of a line, so few are repeated that have nothing new to tell. */
	const struct rscope_qp_bounds bounds = { { [RSCOPE_RANK_TROUBLED] = 1024,
						   [RSCOPE_RANK_CHANGED] = 1024,
						   [RSCOPE_RANK_BUSY] = 256,
						   [RSCOPE_RANK_QUIET] = 32 },
						 .in_all = 1024 };
	struct rscope_snapshot line = outputs->listing.line;
	struct rscope_host *host = &line.host;

	while (host->events.count &&
	       rscope_elapsed(host->events.items->ns, line.now_ns) > RECENT_EVENT_NS) {
		host->events.items++;
		host->events.count--;
	}
	return write_bounded(out, outputs, &line, bounds);
}

static int write_csv(FILE *out, const void *context)
{
	return rscope_write_csv(out, &((const struct outputs *)context)->listing.line);
}

static int most_telling_first(const void *left, const void *right)
{
	const struct rscope_flow *a = *(const struct rscope_flow *const *)left;
	const struct rscope_flow *b = *(const struct rscope_flow *const *)right;

	return rscope_compare(!rscope_flow_count(a, RSCOPE_RETRANSMITTED), !rscope_flow_count(b, RSCOPE_RETRANSMITTED)) ?:
	       rscope_compare(b->recent.packets_per_second, a->recent.packets_per_second) ?:
	       rscope_compare(a->serial, b->serial);
}

int outputs_write_for_client(FILE *out, const void *context)
{
	struct rscope_snapshot report = *((const struct outputs *)context)->snapshot;
	const struct rscope_qp_bounds bounds = {
		{ SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX }, .in_all = CLIENT_QPS
	};
	size_t bytes = report.flows.count * sizeof(struct rscope_flow *);
	const struct rscope_flow **flows;
	int err;

	if (report.flows.count <= CLIENT_FLOWS)
		return write_bounded(out, context, &report, bounds);
	flows = malloc(bytes);
	if (!flows)
		return -ENOMEM;
	report.flows.items = memcpy(flows, report.flows.items, bytes);
	rscope_list_sort(&report.flows, most_telling_first);
	report.omitted_flows = report.flows.count - CLIENT_FLOWS;
	report.flows.count = CLIENT_FLOWS;
	err = write_bounded(out, context, &report, bounds);
	free(flows);
	return err;
}

void outputs_log_finding(const struct rscope_finding *finding, const char *news, uint64_t ns,
			 void *context)
{
	tell_finding(((const struct outputs *)context)->snapshot, finding, news, ns);
}

static void log_events(struct outputs *outputs)
{
	const struct rscope_host *host = &outputs->snapshot->host;

	for (size_t i = 0; i < host->events.count; i++)
		if (host->events.items[i].serial > outputs->events_logged &&
		    !rscope_is_routine_event(host->events.items[i].kind))
			tell("%s: %s", host->events.items[i].port.s, host->events.items[i].text);
	outputs->events_logged = host->event_serial;
}

static int write_csv_header(FILE *out, const void *unused)
{
	return rscope_write_csv_header(out);
}

static const struct file_kind kinds[FILE_KINDS] = {
	{ "prometheus", write_prometheus, NULL, false },
	{ "jsonl", write_json_line, NULL, true },
	{ "csv", write_csv, write_csv_header, true },
};

static const char *path_of(const struct settings *settings, size_t kind)
{
	const char *const paths[FILE_KINDS] = { settings->prometheus_path, settings->jsonl_path,
						settings->csv_path };

	return paths[kind];
}

static int check_file(const struct settings *settings, size_t kind, struct rscope_error *error)
{
	const char *path = path_of(settings, kind);

	for (size_t i = 0; i < FILE_KINDS; i++) {
		const char *other = path_of(settings, i);

		if (i != kind && other && agent_file_touches(&kinds[kind], path, other))
			return rscope_fail(
				error, EINVAL,
				"--%s and --%s would both write %s; give them a file each",
				kinds[kind].option, kinds[i].option, other);
	}
	for (size_t i = 0; i < settings->files.count; i++) {
		const char *capture = settings->files.items[i];

		if (strcmp(capture, "-") != 0 && agent_file_touches(&kinds[kind], path, capture))
			return rscope_fail(
				error, EINVAL,
				"--%s would write to the capture %s; give it another file",
				kinds[kind].option, capture);
	}
	return 0;
}

int outputs_check(const struct settings *settings, struct rscope_error *error)
{
	union rscope_http_address address;
	int err = 0;

	if (settings->http_address && !rscope_http_parse(settings->http_address, &address))
		return rscope_fail(
			error, EINVAL,
			"--http wants an IP address and a port, such as 127.0.0.1:9737 or [::]:9737, not '%s'",
			settings->http_address);
	for (size_t i = 0; !err && i < FILE_KINDS; i++)
		err = path_of(settings, i) ? check_file(settings, i, error) : 0;
	return err;
}

int outputs_open(struct outputs *outputs, struct rscope_error *error)
{
	const char *address = outputs->settings->http_address;
	int err = address ? rscope_http_open(address, SCRAPE_NS, &outputs->http, error) : 0;

	if (address && !err)
		tell("serving http://%.*s:%u/metrics", (int)(strrchr(address, ':') - address),
		     address, rscope_http_port(outputs->http));
	return err;
}

static int publish_page(struct outputs *outputs)
{
	/* No interval that the parser takes may make the sum wrap. */
	uint64_t interval_ns = rscope_min(outputs->settings->interval_ns, UINT64_MAX / 8);
	char *page = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&page, &size);
	int err = out ? write_prometheus(out, outputs) : -ENOMEM;

	if (out && ferror(out))
		err = -ENOMEM;
	if (out && fclose(out))
		err = -ENOMEM;
	if (!err)
		return rscope_http_publish(outputs->http, page, size,
					   FRESH_INTERVALS * interval_ns + SLOW_UPDATE_NS);
	free(page);
	return err;
}

int outputs_update(struct outputs *outputs, struct rscope_error *error)
{
	log_events(outputs);
	if ((outputs->settings->prometheus_path || outputs->http) &&
	    rscope_ledger_add(&outputs->ledger, outputs->snapshot))
		return rscope_out_of_memory(error);
	if (outputs->http && publish_page(outputs))
		return rscope_out_of_memory(error);
	if ((outputs->settings->jsonl_path || outputs->settings->csv_path) &&
	    rscope_list_flows(&outputs->listing, outputs->snapshot,
			      outputs->settings->listed_flows))
		return rscope_out_of_memory(error);
	for (size_t i = 0; i < FILE_KINDS; i++) {
		const char *path = path_of(outputs->settings, i);
		struct agent_file **file = &outputs->files[i];

		/* A reload can change the path. */
		if (*file && (!path || strcmp(path, agent_file_path(*file)) != 0)) {
			agent_file_close(*file);
			*file = NULL;
		}
		if (!path)
			continue;
		*file = *file ?: agent_file_open(&kinds[i], path);
		if (!*file)
			return rscope_fail(error, errno,
					   "cannot start a thread for %s: %m; check 'ulimit -a'",
					   path);
		agent_file_update(*file, &outputs->settings->journal, outputs);
	}
	outputs->earlier_updates_ns[1] = outputs->earlier_updates_ns[0];
	outputs->earlier_updates_ns[0] = outputs->snapshot->now_ns;
	return 0;
}

bool outputs_are_unread(const struct outputs *outputs)
{
	int open = 0, unread = 0;

	for (size_t i = 0; i < FILE_KINDS; i++) {
		open += outputs->files[i] != NULL;
		unread += outputs->files[i] && agent_file_is_unread(outputs->files[i]);
	}
	return unread && unread == open && !outputs->http;
}

static bool is_any_moving(const struct outputs *outputs)
{
	for (size_t i = 0; i < FILE_KINDS; i++)
		if (outputs->files[i] && agent_file_is_moving(outputs->files[i]))
			return true;
	return false;
}

bool outputs_finish(struct outputs *outputs, int stop_fd)
{
	bool complete = true;

	rscope_http_close(outputs->http);
	while (is_any_moving(outputs) && !poll(&(struct pollfd){ stop_fd, POLLIN, 0 }, 1, NAP_MS))
		;
	for (int waited = 0; waited < PATIENCE_MS && is_any_moving(outputs); waited += NAP_MS)
		poll(NULL, 0, NAP_MS);
	for (size_t i = 0; i < FILE_KINDS; i++) {
		if (outputs->files[i])
			complete &= agent_file_is_complete(outputs->files[i]);
		agent_file_close(outputs->files[i]);
	}
	rscope_ledger_free(&outputs->ledger);
	rscope_flow_listing_free(&outputs->listing);
	return complete;
}
