// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Local QPs and the work on them: for the host, by job and by peer. */
#include <errno.h>
#include <string.h>

#include "format/prometheus/ledger.h"
#include "format/prometheus/write.h"

#define AT(member) offsetof(struct rscope_ledger_account, member)

/* A series of an account. Those of one family follow each other, and the first has the help. */
static const struct series {
	const char *family;
	const char *operation;
	size_t offset;
	enum {
		ALWAYS,
		WITH_WORK,
		WITH_FAILURES
	} when;
	const char *help;
} all_series[] = {
	{ "failed_qps", NULL, AT(now.failed), ALWAYS, "QPs that have failed and are still there." },
	{ "traced_qps", NULL, AT(now.traced), ALWAYS, "QPs whose posts and completions are seen." },
	{ "stalled_qps", NULL, AT(now.stalled), WITH_WORK, "QPs whose work has waited too long." },
	{ "outstanding_requests", NULL, AT(now.outstanding), WITH_WORK,
	  "Signalled requests that have not completed." },
	{ "oldest_request_seconds", NULL, AT(now.wait_ns), WITH_WORK,
	  "How long the oldest of those has waited." },
	{ "operations_total", "send", AT(work.sends), WITH_WORK,
	  "Requests posted, and receives completed." },
	{ "operations_total", "write", AT(work.writes), .when = WITH_WORK },
	{ "operations_total", "read", AT(work.reads), .when = WITH_WORK },
	{ "operations_total", "atomic", AT(work.atomics), .when = WITH_WORK },
	{ "operations_total", "receive", AT(work.receives), .when = WITH_WORK },
	{ "bytes_total", "send_or_write", AT(work.sent_bytes), WITH_WORK, "The bytes of those." },
	{ "bytes_total", "read", AT(work.read_bytes), .when = WITH_WORK },
	{ "bytes_total", "receive", AT(work.received_bytes), .when = WITH_WORK },
	{ "completion_errors_total", NULL, AT(work.errors), WITH_WORK,
	  "Completions with an error, but for flushes." },
	{ "failed_calls_total", NULL, AT(failed_verbs), WITH_FAILURES,
	  "Calls of verbs that failed." },
	{ "failed_connects_total", NULL, AT(failed_connects), WITH_FAILURES,
	  "Connections that the RDMA CM could not make." },
};

/* With the states, and the latency's sum and count. */
#define SERIES_OF_AN_ACCOUNT (RSCOPE_ARRAY_SIZE(all_series) + RSCOPE_LEDGER_STATES + 2)

struct page {
	FILE *out;
	enum rscope_ledger_scope scope;
	const struct rscope_ledger_account **accounts;
	size_t count;
	struct rscope_text declared;
};

static const char *const prefixes[RSCOPE_LEDGER_SCOPES] = { "verbs_", "verbs_job_", "verbs_peer_" };

/* Those with QPs that have failed or stalled come first, then those with recent trouble. */
static int rank_of(const struct rscope_ledger_account *account)
{
	if (account->now.failed || account->now.stalled)
		return 0;
	return account->troubled_ns ? 1 : 2;
}

static void choose(struct page *page, const struct rscope_hash *accounts, size_t room)
{
	const struct rscope_ledger_account *account;

	for (int rank = 0; rank <= 2; rank++)
		rscope_hash_for_each(account, accounts)
			if (page->count < room && rank_of(account) == rank)
				page->accounts[page->count++] = account;
}

static void declare_once(struct page *page, const char *family, const char *type, const char *help)
{
	struct rscope_text name;

	snprintf(name.s, sizeof(name.s), "%s%s", prefixes[page->scope], family);
	if (strcmp(name.s, page->declared.s) != 0)
		declare(page->out, name.s, type, help);
	page->declared = name;
}

/* Of the family that was last declared. @value is that of one more label, or NULL. */
static void start_sample(const struct page *page, const struct rscope_ledger_account *account,
			 const char *suffix, const char *label, const char *value)
{
	bool has_labels = value || page->scope != RSCOPE_BY_HOST;

	fprintf(page->out, "rdmascope_%s%s%s", page->declared.s, suffix, has_labels ? "{" : "");
	if (value)
		rscope_write_label(page->out, label, value, page->scope == RSCOPE_BY_HOST);
	if (page->scope == RSCOPE_BY_JOB)
		rscope_write_owner_labels(page->out, &account->owner);
	else if (page->scope == RSCOPE_BY_PEER)
		rscope_write_label(page->out, "peer", rscope_addr_text(&account->peer).s, true);
	fputs(has_labels ? "}" : "", page->out);
}

/* RTS and ERR are there even at 0, so that a graph shows them fall. */
static void write_states(struct page *page)
{
	for (size_t i = 0; i < page->count; i++) {
		const struct rscope_ledger_account *account = page->accounts[i];

		declare_once(page, "qps", "gauge", "Local QPs by state, but for management QPs.");
		for (int state = 0; state < RSCOPE_LEDGER_STATES; state++) {
			if (state > 1 && !account->now.in_state[state])
				continue;
			start_sample(page, account, "", "state", rscope_ledger_states[state]);
			fprintf(page->out, " %" PRIu64 "\n", account->now.in_state[state]);
		}
	}
}

static void write_series(struct page *page, const struct series *series)
{
	for (size_t i = 0; i < page->count; i++) {
		const struct rscope_ledger_account *account = page->accounts[i];
		uint64_t value = *(const uint64_t *)((const char *)account + series->offset);

		if ((series->when == WITH_WORK && !account->has_work) ||
		    (series->when == WITH_FAILURES && !account->has_failures))
			continue;
		declare_once(page, series->family,
			     strstr(series->family, "_total") ? "counter" : "gauge", series->help);
		start_sample(page, account, "", "operation", series->operation);
		if (strstr(series->family, "_seconds"))
			write_seconds(page->out, value);
		else
			fprintf(page->out, " %" PRIu64 "\n", value);
	}
}

static void write_latency(struct page *page)
{
	for (size_t i = 0; i < page->count; i++) {
		const struct rscope_ledger_account *account = page->accounts[i];

		if (!account->has_work)
			continue;
		declare_once(page, "completion_latency_seconds", "summary",
			     "From a post to the poll that found its completion, for a sample.");
		start_sample(page, account, "_sum", NULL, NULL);
		write_seconds(page->out, account->work.latency_sum_ns);
		start_sample(page, account, "_count", NULL, NULL);
		fprintf(page->out, " %" PRIu64 "\n", account->work.latency_samples);
	}
}

int rscope_write_verbs_metrics(FILE *out, struct rscope_prometheus_options *options,
			       bool has_packets)
{
	const struct rscope_hash *accounts = options->ledger->accounts;
	/* Where packets are seen, half is kept for their peers. */
	size_t room = options->max_series / (has_packets ? 2 : 1) / SERIES_OF_AN_ACCOUNT;
	size_t jobs = accounts[RSCOPE_BY_JOB].count, peers = accounts[RSCOPE_BY_PEER].count;
	size_t counts[RSCOPE_LEDGER_SCOPES] = { 1, rscope_min(jobs, room / 2) };

	if (!accounts[RSCOPE_BY_HOST].count)
		return 0;
	counts[RSCOPE_BY_PEER] = rscope_min(peers, room - counts[RSCOPE_BY_JOB]);
	counts[RSCOPE_BY_JOB] = rscope_min(jobs, room - counts[RSCOPE_BY_PEER]);
	for (int scope = 0; scope < RSCOPE_LEDGER_SCOPES; scope++) {
		struct page page = { out, scope,
				     .accounts = calloc(counts[scope] + 1, sizeof(void *)) };

		if (!page.accounts)
			return -ENOMEM;
		choose(&page, &accounts[scope], counts[scope]);
		write_states(&page);
		for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(all_series); i++)
			write_series(&page, &all_series[i]);
		write_latency(&page);
		free(page.accounts);
	}
	write_single(out, "verbs_unexported", "gauge", "Jobs and peers left out by --max-series.",
		     jobs + peers - counts[RSCOPE_BY_JOB] - counts[RSCOPE_BY_PEER]);
	options->max_series -=
		(counts[RSCOPE_BY_JOB] + counts[RSCOPE_BY_PEER]) * SERIES_OF_AN_ACCOUNT;
	return 0;
}
