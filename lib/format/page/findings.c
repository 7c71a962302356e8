// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What is wrong, and in what order it happened. */
#include <string.h>

#include "findings/all_clear.h"
#include "format/page/html.h"
#include "model/finding.h"

#define LEADING_OF_A_KIND 3
#define FOLDED_FINDINGS 40
#define NAMED_FLOWS 3
#define MOST_PLOTS_OF_A_FINDING 2
#define MOST_ENTRIES 300
#define ENTRY_COLUMNS "UTC|Host|What|Detail"

/* Findings that come after this much of the page get no plots, so that it can still be mailed. */
#define PLOTS_END (2 << 20)

/* Advice quotes the commands that it names. */
static void write_advice(const struct page *page, const char *advice)
{
	char text[sizeof(((struct rscope_finding *)0)->advice)], *rest = text, *open, *close;

	snprintf(text, sizeof(text), "%s", advice);
	fputs("<p class=next><b>Next:</b> ", page->out);
	for (char *at = text; (open = strchr(at, '\'')); at = open + 1) {
		close = strchr(open + 1, '\'');
		if (!close || open == rest || !strchr(" (", open[-1]))
			continue;
		*open = *close = '\0';
		rscope_html(page, "%s<code>%s</code>", rest, open + 1);
		open = close;
		rest = close + 1;
	}
	rscope_html(page, "%s</p>\n", rest);
}

static void write_named(const struct page *page, const struct rscope_finding *finding)
{
	size_t named = 0;

	fputs("<ul class=named>", page->out);
	for (; named < NAMED_FLOWS && finding->flows[named]; named++) {
		const struct rscope_flow *flow = finding->flows[named];

		rscope_html(page, "<li>%s → %s %s", rscope_flow_src_text(flow).s,
			    rscope_flow_dst_text(flow).s,
			    flow->owner ? rscope_owner_text(flow->owner).s : "");
	}
	if (named < finding->flow_count)
		rscope_html(page, "<li>and %s",
			    rscope_count_text(finding->flow_count - named, "more flow").s);
	for (size_t i = 0; i < rscope_named_count(&finding->suspects); i++)
		rscope_html(page, "<li>only a suspect: %s",
			    rscope_qp_text(&finding->suspects.first[i]).s);
	fputs("</ul>", page->out);
}

static void write_plots(const struct page *page, const struct rscope_finding *finding)
{
	struct rscope_key key = rscope_finding_key(finding);
	size_t plots = 0;

	rscope_list_for_each(excerpt, &page->snapshot->excerpts) {
		if (!excerpt->marks.count || memcmp(&excerpt->finding, &key, sizeof(key)) != 0 ||
		    plots++ >= MOST_PLOTS_OF_A_FINDING)
			continue;
		if (ftell(page->out) > PLOTS_END) {
			fputs("<p class=note>Its plot is left out for room. Narrow the report with <code>--host</code>.</p>",
			      page->out);
			return;
		}
		rscope_page_sequence(page, excerpt, finding);
	}
}

/* @number is 0 for none. */
static void write_finding(const struct page *page, const struct rscope_finding *finding,
			  size_t number)
{
	const char *severity = rscope_severity_name(finding->severity);

	rscope_html(page, "<article class=\"card finding %s\"><h3>", severity);
	if (number)
		rscope_html(page, "<span class=number>%zu</span> ", number);
	rscope_html(
		page,
		"<span class=severity>%s</span> %s <span class=subject>%s</span> <small>from %s",
		severity, finding->id, rscope_finding_subject(finding).s,
		rscope_page_time(page, finding->began_ns).s);
	if (finding->ended_ns)
		rscope_html(page, " to %s", rscope_page_time(page, finding->ended_ns).s);
	rscope_html(page, " UTC</small></h3>\n<p class=evidence>%s</p>", finding->evidence);
	write_named(page, finding);
	write_advice(page, finding->advice);
	write_plots(page, finding);
	fputs("</article>\n", page->out);
}

static bool is_same_kind(const struct rscope_finding *a, const struct rscope_finding *b)
{
	return a->severity == b->severity && !strcmp(a->id, b->id);
}

static size_t leaders_like(const struct page *page, const struct rscope_finding *finding,
			   size_t among)
{
	size_t count = 0;

	for (size_t i = 0; i < among; i++)
		count += is_same_kind(page->leading[i], finding);
	return count;
}

void rscope_page_choose_findings(struct page *page)
{
	rscope_list_for_each(finding, &page->snapshot->findings)
		if (page->leading_count < PAGE_FINDINGS &&
		    leaders_like(page, finding, page->leading_count) < LEADING_OF_A_KIND)
			page->leading[page->leading_count++] = finding;
}

static void count_the_rest(const struct page *page)
{
	rscope_html(page, "<summary>%s.",
		    rscope_count_text(page->snapshot->findings.count - page->leading_count,
				      "more finding")
			    .s);
	for (size_t i = 0; i < page->leading_count; i++) {
		size_t count = 0;

		if (leaders_like(page, page->leading[i], i))
			continue;
		rscope_list_for_each(finding, &page->snapshot->findings)
			count += is_same_kind(finding, page->leading[i]);
		if (count > LEADING_OF_A_KIND)
			rscope_html(page, " In all, %zu are %s.", count, page->leading[i]->id);
	}
	fputs("</summary>\n", page->out);
}

static void fold_the_rest(const struct page *page)
{
	size_t leader = 0, count = 0;

	fputs("<details>", page->out);
	count_the_rest(page);
	rscope_list_for_each(finding, &page->snapshot->findings) {
		const char *severity = rscope_severity_name(finding->severity);

		if (leader < page->leading_count && finding == page->leading[leader]) {
			leader++;
			continue;
		}
		if (count == FOLDED_FINDINGS)
			rscope_page_begin_table(page, "more-findings",
						"Severity|Finding|About|From");
		if (++count <= FOLDED_FINDINGS)
			write_finding(page, finding, 0);
		else if (count <= FOLDED_FINDINGS + MOST_ENTRIES)
			rscope_html(page, "<tr class=%s><td class=severity>%s<td>%s<td>%s<td>%s\n",
				    severity, severity, finding->id,
				    rscope_finding_subject(finding).s,
				    rscope_page_time(page, finding->began_ns).s);
	}
	if (count > FOLDED_FINDINGS)
		rscope_page_end_table(page, count, FOLDED_FINDINGS + MOST_ENTRIES);
	fputs("</details>\n", page->out);
}

static void write_all_clear(const struct page *page)
{
	struct rscope_all_clear clear = rscope_all_clear(page->snapshot);

	if (clear.is_empty)
		rscope_html(
			page,
			"<p class=\"card clear info\">Nothing could be judged: no RDMA packet, port or QP was seen%s. That does not show that all is well. A hardware RDMA NIC's packets are seen only by its sniffer, or on a mirror port.</p>\n",
			page->snapshot->filtered ? " that passes the filter" : "");
	else
		rscope_html(page, "<p class=\"card clear %s\">%s</p>\n",
			    clear.has_doubts ? "info" : "well", clear.text);
}

void rscope_page_findings(const struct page *page)
{
	size_t count = page->snapshot->findings.count;

	fputs("<section id=findings><h2>Findings</h2>\n", page->out);
	for (size_t i = 0; i < page->leading_count; i++)
		write_finding(page, page->leading[i], i + 1);
	if (count > page->leading_count)
		fold_the_rest(page);
	if (!count)
		write_all_clear(page);
	fputs("</section>\n", page->out);
}

static void write_entry(const struct page *page, const struct rscope_timeline_entry *entry)
{
	rscope_html(page, "<tr class=%s><td>%s<td>%s<td class=severity>%s<td class=prose>%s\n",
		    rscope_severity_name(entry->severity), rscope_page_time(page, entry->ns).s,
		    entry->host, entry->kind, entry->text);
}

/* Every host tells the same of a dead peer, so the first few of each kind lead. */
static void write_chronicle(const struct page *page)
{
	const struct rscope_chronicle *chronicle = &page->snapshot->chronicle;
	size_t count = chronicle->entries.count, leaders = 0;
	const char *kinds[PAGE_FINDINGS];

	rscope_page_begin_table(page, "entries", ENTRY_COLUMNS);
	rscope_list_for_each(entry, &chronicle->entries) {
		size_t alike = 0;

		for (size_t i = 0; i < leaders; i++)
			alike += !strcmp(kinds[i], entry->kind);
		if (alike >= LEADING_OF_A_KIND || leaders == PAGE_FINDINGS)
			continue;
		kinds[leaders++] = entry->kind;
		write_entry(page, entry);
	}
	rscope_page_end_table(page, 0, 0);
	if (leaders == count)
		return;
	rscope_html(page, "<details><summary>The whole timeline has %zu entries.</summary>", count);
	rscope_page_begin_table(page, "all-entries", ENTRY_COLUMNS);
	for (size_t i = 0; i < rscope_min(count, MOST_ENTRIES); i++)
		write_entry(page, &chronicle->entries.items[i]);
	rscope_page_end_table(page, count, MOST_ENTRIES);
	fputs("</details>\n", page->out);
}

static void write_events(const struct page *page)
{
	size_t shown = 0;

	rscope_page_begin_table(page, "entries", "UTC|Port|What|Detail");
	rscope_list_for_each(event, &page->snapshot->host.events)
		if (shown++ < MOST_ENTRIES)
			rscope_html(page, "<tr><td>%s<td>%s<td>%s<td class=prose>%s\n",
				    rscope_page_time(page, event->ns).s, event->port.s, event->kind,
				    event->text);
	rscope_page_end_table(page, shown, MOST_ENTRIES);
}

void rscope_page_timeline(const struct page *page)
{
	const struct rscope_snapshot *snapshot = page->snapshot;
	bool has_hosts = rscope_page_has_hosts(page);

	if (has_hosts ? !snapshot->chronicle.entries.count : !snapshot->host.events.count)
		return;
	rscope_html(page, "<section id=timeline><h2>Timeline <small>%s</small></h2>\n",
		    has_hosts ? "by each host's own clock" : "");
	if (has_hosts)
		write_chronicle(page);
	else
		write_events(page);
	fputs("</section>\n", page->out);
}
