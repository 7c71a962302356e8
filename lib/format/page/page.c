// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The page from top to bottom: what is wrong first, then the pictures, then the tables. */
#include <string.h>

#include "format/page/html.h"
#include "model/finding.h"
#include "model/verbs/shown.h"

static void write_head(const struct page *page)
{
	/* The policy is a second defence: even text that did become markup could do nothing. */
	rscope_html(
		page,
		RSCOPE_PAGE_START
		"\n<html lang=en><head><meta charset=utf-8>\n"
		"<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
		"<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
		"<title>rdmascope: %s</title>\n<style>\n",
		page->snapshot->source);
	fputs(rscope_page_style, page->out);
	fputs("</style></head><body>\n", page->out);
}

static void write_fact(const struct page *page, const char *class, uint64_t count, const char *noun)
{
	if (count)
		rscope_html(page, "<li class=\"%s\">%s", class, rscope_count_text(count, noun).s);
}

static void write_heading(const struct page *page)
{
	static const char *const nouns[] = { "note", "warning", "error" };
	const struct rscope_snapshot *snapshot = page->snapshot;
	struct rscope_text start = rscope_time_text(rscope_wall_time(snapshot, snapshot->start_ns));
	size_t counts[RSCOPE_ERROR + 1] = { 0 };

	rscope_html(page, "<header><h1><small>rdmascope</small> %s</h1>\n<ul class=facts>",
		    snapshot->source);
	rscope_list_for_each(finding, &snapshot->findings)
		counts[finding->severity]++;
	for (int severity = RSCOPE_ERROR; severity >= RSCOPE_INFO; severity--)
		write_fact(page, rscope_severity_name(severity), counts[severity], nouns[severity]);
	if (snapshot->start_ns)
		rscope_html(
			page, "<li>%s from %.10s %.8s UTC",
			rscope_duration_text(rscope_elapsed(snapshot->start_ns, snapshot->now_ns))
				.s,
			start.s, strchrnul(start.s, 'T') + 1);
	if (rscope_page_has_hosts(page))
		write_fact(page, "", snapshot->chronicle.hosts.count, "host");
	write_fact(page, "", snapshot->totals.counts[RSCOPE_FRAMES], "RDMA packet");
	write_fact(page, "", snapshot->flows.count, "flow");
	if (!snapshot->filtered)
		write_fact(page, "", snapshot->omitted_flows, "summed flow");
	write_fact(page, "", rscope_count_qps(&snapshot->host).all, "QP");
	write_fact(page, "", snapshot->host.ports.count, "port");
	if (!snapshot->totals.counts[RSCOPE_FRAMES])
		fputs("<li>no packets seen", page->out);
	if (snapshot->filtered)
		fputs("<li>only what passes a filter", page->out);
	if (snapshot->warnings.count)
		fputs("<li><a href=#limits>see its limits</a>", page->out);
	fputs("</ul></header>\n", page->out);
}

static void write_limit(const struct page *page, const char *what, const char *why)
{
	if (*why)
		rscope_html(page, "<li>%s%s\n", what, why);
}

static void write_limits(const struct page *page)
{
	const struct rscope_snapshot *snapshot = page->snapshot;
	const struct rscope_host *host = &snapshot->host;
	bool has_said_work = false;

	if (!snapshot->warnings.count && !snapshot->capture_drops && !*host->work_missing &&
	    !*host->owners_missing && !*host->tracing_missing)
		return;
	fputs("<section id=limits><h2>Limits of this report</h2><ul class=\"card limits\">\n",
	      page->out);
	rscope_list_for_each(warning, &snapshot->warnings) {
		write_limit(page, "", warning->text);
		has_said_work |= !strcmp(warning->text, host->work_missing);
	}
	if (snapshot->capture_drops)
		rscope_html(page, "<li>the capturing tool dropped %s\n",
			    rscope_count_text(snapshot->capture_drops, "packet").s);
	if (!has_said_work)
		write_limit(page, "some work is not seen: ", host->work_missing);
	write_limit(page, "QPs' owners are not known: ", host->owners_missing);
	write_limit(page, "the kernel's verbs layer is not all traced: ", host->tracing_missing);
	fputs("</ul></section>\n", page->out);
}

int rscope_write_page(FILE *out, const struct rscope_snapshot *snapshot,
		      const struct rscope_history *history)
{
	struct page page = { .out = out, .snapshot = snapshot, .history = history };
	const struct rscope_chronicle *chronicle = &snapshot->chronicle;
	int err;

	rscope_page_choose_findings(&page);
	write_head(&page);
	write_heading(&page);
	if (*chronicle->verdict && (*chronicle->first_host || rscope_page_has_hosts(&page)))
		rscope_html(&page, "<p id=verdict class=\"card %s\">%s</p>\n",
			    *chronicle->first_host ? "error" : "info", chronicle->verdict);
	if (rscope_page_has_hosts(&page))
		rscope_page_timeline(&page);
	rscope_page_findings(&page);
	rscope_page_segments(&page);
	write_limits(&page);
	err = rscope_page_charts(&page);
	if (!rscope_page_has_hosts(&page))
		rscope_page_timeline(&page);
	err = err ?: rscope_page_matrix(&page);
	err = err ?: rscope_page_flows(&page);
	err = err ?: rscope_page_qps(&page);
	rscope_page_ports(&page);
	fputs("</body></html>\n", out);
	return err;
}
