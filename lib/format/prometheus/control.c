// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Rate control's part of the Prometheus file. */
#include <errno.h>
#include <string.h>

#include "format/prometheus/write.h"
#include "model/metrics.h"
#include "model/throttle.h"
#include "util/hash.h"

#define MOST_SUMMARIES 3

/* A gauge that a subject has besides its figures. For a peer, it counts the QPs of which it holds.
 */
struct summary {
	const char *name;
	const char *help;
	bool (*holds)(const struct rscope_throttle *row);
};

static bool is_there(const struct rscope_throttle *row)
{
	return true;
}

static bool is_met(const struct rscope_throttle *row)
{
	return !row->not_met;
}

static bool is_let_go(const struct rscope_throttle *row)
{
	return row->let_go;
}

static bool is_open(const struct rscope_throttle *row)
{
	return ((const struct rscope_replicated *)row->item)->stage == RSCOPE_GROUP_OPEN;
}

static bool is_answering(const struct rscope_throttle *row)
{
	return ((const struct rscope_replica *)row->item)->standing == RSCOPE_ANSWERING;
}

static bool is_evicted(const struct rscope_throttle *row)
{
	return ((const struct rscope_replica *)row->item)->standing == RSCOPE_EVICTED;
}

static bool holds_back(const struct rscope_throttle *row)
{
	return row->holds_back;
}

/* One kind of throttle, and what its series are told apart by. */
struct scope {
	const char *prefix;
	enum rscope_throttle_kind kind;
	/* Then counts are sums over QPs that come and go. They can fall, so they are gauges. */
	bool by_peer;
	struct summary summaries[MOST_SUMMARIES]; /* a scope with none takes --per-qp */
};

/* In the order in which they get room. */
static const struct scope scopes[] = {
	{ "limit",
	  RSCOPE_THROTTLE_LIMIT,
	  false,
	  { { "met", "1 if the limit is being met.", is_met } } },
	{ "inflow",
	  RSCOPE_THROTTLE_INFLOW,
	  true,
	  { { "qps", "QPs that are given grants.", is_there },
	    { "let_go_qps", "Those that CARC has let go.", is_let_go } } },
	{ "outflow",
	  RSCOPE_THROTTLE_OUTFLOW,
	  true,
	  { { "qps", "QPs that are given grants.", is_there } } },
	{ "replicated",
	  RSCOPE_THROTTLE_GROUP,
	  false,
	  { { "open", "1 if the sender can post to the group.", is_open } } },
	{ "replica",
	  RSCOPE_THROTTLE_MEMBER,
	  false,
	  { { "answering", "1 unless the member is silent, has failed or was evicted.",
	      is_answering },
	    { "evicted", "1 if the group has gone on without the member.", is_evicted },
	    { "holds_back", "1 if the member is the furthest behind, and another is ahead.",
	      holds_back } } },
	{ "inflow_qp", RSCOPE_THROTTLE_INFLOW, .by_peer = false },
	{ "outflow_qp", RSCOPE_THROTTLE_OUTFLOW, .by_peer = false },
	{ "offload_qp", RSCOPE_THROTTLE_OFFLOAD, .by_peer = false },
};

struct subject {
	char labels[320];
	uint64_t figures[RSCOPE_THROTTLE_FIGURES];
	uint64_t summaries[MOST_SUMMARIES];
};

static size_t summary_count(const struct scope *scope)
{
	size_t count = 0;

	while (count < MOST_SUMMARIES && scope->summaries[count].name)
		count++;
	return count;
}

static void label(struct subject *subject, const struct rscope_throttle *throttle, uint32_t qpn)
{
	char src[sizeof(struct rscope_text) + sizeof("src=\"\",")] = "", qp[32] = "";
	char group[96] = "";

	if (throttle->src)
		snprintf(src, sizeof(src), "src=\"%s\",", rscope_addr_text(throttle->src).s);
	if (qpn)
		snprintf(qp, sizeof(qp), ",dst_qp=\"%u\"", qpn);
	if (throttle->kind == RSCOPE_THROTTLE_MEMBER)
		snprintf(group, sizeof(group), ",group=\"%.45s\",group_qp=\"%u\"",
			 rscope_addr_text(throttle->group).s, throttle->group_qpn);
	snprintf(subject->labels, sizeof(subject->labels), "%sdst=\"%.45s\"%s%s", src,
		 rscope_addr_text(throttle->dst).s, qp, group);
}

static int gather(struct rscope_hash *subjects, const struct scope *scope,
		  const struct rscope_control *control)
{
	for (size_t i = 0; i < rscope_throttle_count(control); i++) {
		struct rscope_throttle throttle = rscope_throttle_at(control, i);
		struct rscope_key key = rscope_throttle_key(&throttle);
		struct subject *subject;

		if (throttle.kind != scope->kind)
			continue;
		if (scope->by_peer)
			key.id = 0;
		subject = rscope_hash_find_or_add(subjects, &key);
		if (!subject)
			return -ENOMEM;
		if (!*subject->labels)
			label(subject, &throttle, key.id);
		for (size_t each = 0; each < summary_count(scope); each++)
			subject->summaries[each] += scope->summaries[each].holds(&throttle);
		for (int figure = 0; figure < RSCOPE_THROTTLE_FIGURES; figure++)
			subject->figures[figure] += rscope_throttle_get(&throttle, figure);
	}
	return 0;
}

static void write_figure(FILE *out, const struct scope *scope, const struct rscope_hash *subjects,
			 int figure)
{
	const struct rscope_throttle_metric *metric = &rscope_throttle_metrics[figure];
	bool counts = metric->grows && !scope->by_peer;
	bool timed = metric->unit == RSCOPE_IN_NS;
	const struct subject *subject;
	struct rscope_text name;
	char help[256];

	snprintf(name.s, sizeof(name.s), "%s_%.*s%s%s", scope->prefix,
		 (int)(strlen(metric->name) - (timed ? strlen("ns") : 0)), metric->name,
		 timed ? "seconds" : "", counts ? "_total" : "");
	snprintf(help, sizeof(help), "%s%s", metric->help,
		 scope->by_peer ? " A sum over the QPs that are there now." : "");
	declare(out, name.s, counts ? "counter" : "gauge", help);
	rscope_hash_for_each(subject, subjects) {
		fprintf(out, "rdmascope_%s{%s}", name.s, subject->labels);
		if (timed)
			write_seconds(out, subject->figures[figure]);
		else
			fprintf(out, " %" PRIu64 "\n", subject->figures[figure]);
	}
}

static void write_summary(FILE *out, const struct scope *scope, const struct rscope_hash *subjects,
			  size_t index)
{
	const struct subject *subject;
	struct rscope_text name;

	snprintf(name.s, sizeof(name.s), "%s_%s", scope->prefix, scope->summaries[index].name);
	declare(out, name.s, "gauge", scope->summaries[index].help);
	rscope_hash_for_each(subject, subjects)
		fprintf(out, "rdmascope_%s{%s} %" PRIu64 "\n", name.s, subject->labels,
			subject->summaries[index]);
}

/* Drops the subjects whose series do not fit in @room, and returns how many those were. */
static size_t fit(struct rscope_hash *subjects, const struct scope *scope, size_t *room)
{
	size_t series = summary_count(scope), wanted = subjects->count;
	struct subject *subject;

	for (int figure = 0; figure < RSCOPE_THROTTLE_FIGURES; figure++)
		series += rscope_throttle_has(scope->kind, figure);
	rscope_hash_for_each(subject, subjects) {
		if (*room >= series)
			*room -= series;
		else
			rscope_hash_remove(subjects, subject);
	}
	return wanted - subjects->count;
}

static void write_scope(FILE *out, const struct scope *scope, const struct rscope_hash *subjects)
{
	for (size_t i = 0; i < summary_count(scope); i++)
		write_summary(out, scope, subjects, i);
	for (int figure = 0; figure < RSCOPE_THROTTLE_FIGURES; figure++)
		if (rscope_throttle_has(scope->kind, figure))
			write_figure(out, scope, subjects, figure);
}

int rscope_write_control_metrics(FILE *out, const struct rscope_control *control,
				 struct rscope_prometheus_options *options)
{
	/* Half, so that many QPs under control cannot crowd out the peers' traffic. */
	size_t allowed = options->max_series / 2, room = allowed, unexported = 0;
	int err = 0;

	write_fields(out, "control_", &rscope_control_schema, control);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(scopes) && !err; i++) {
		struct rscope_hash subjects;

		if (!options->per_qp && !summary_count(&scopes[i]))
			continue;
		rscope_hash_init(&subjects, sizeof(struct subject));
		err = gather(&subjects, &scopes[i], control);
		unexported += fit(&subjects, &scopes[i], &room);
		if (subjects.count)
			write_scope(out, &scopes[i], &subjects);
		rscope_hash_clear(&subjects);
	}
	write_single(out, "control_unexported", "gauge",
		     "Limits, peers, groups and QPs under control that --max-series left out.",
		     unexported);
	options->max_series -= allowed - room;
	return err;
}
