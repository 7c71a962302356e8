// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/incident/timeline.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "findings/incident/verdict.h"

/* With no @host, it is the only one that was recorded. */
static int add_entry(struct rscope_chronicle *chronicle, uint64_t ns, const char *host,
		     const char *kind, enum rscope_severity severity, const char *text)
{
	struct rscope_timeline_entry *entry = rscope_list_add(&chronicle->entries);
	const char *stop = strstr(text, ". ");

	if (!entry)
		return -ENOMEM;
	entry->ns = ns;
	entry->severity = severity;
	snprintf(entry->host, sizeof(entry->host), "%s", host ?: chronicle->hosts.items->name);
	snprintf(entry->kind, sizeof(entry->kind), "%s", kind);
	snprintf(entry->text, sizeof(entry->text), "%.*s",
		 (int)(stop ? (size_t)(stop + 1 - text) : strlen(text)), text);
	rscope_defuse(entry->text);
	return 0;
}

/* Processes end and files are copied all the time. Only those that somebody missed are news. */
static int add_causes(struct rscope_chronicle *chronicle, const struct rscope_waits *waits)
{
	char text[sizeof(chronicle->entries.items->text)];
	struct rscope_hash told;
	int err = 0;

	rscope_hash_init(&told, sizeof(bool));
	rscope_list_for_each(wait, &waits->list) {
		bool ended = wait->cause == RSCOPE_PEER_ENDED;
		struct rscope_key key;

		if (ended)
			snprintf(text, sizeof(text), "%s ended, or closed a QP that was in use.",
				 rscope_owner_text(&wait->other->owner).s);
		else if (wait->cause == RSCOPE_PEER_STOPPED)
			snprintf(text, sizeof(text), "The agent's lines break off.");
		else
			continue;
		key = rscope_text_key("%s\n%s", wait->peer->name.s, text);
		if (err || rscope_hash_find(&told, &key))
			continue;
		err = rscope_hash_find_or_add(&told, &key)
			      ? add_entry(chronicle, wait->cause_ns, wait->peer->name.s,
					  ended ? "process-ended" : "recording-stopped",
					  RSCOPE_WARNING, text)
			      : -ENOMEM;
	}
	rscope_hash_clear(&told);
	return err;
}

static int oldest_first(const void *left, const void *right)
{
	const struct rscope_timeline_entry *a = left, *b = right;

	return rscope_compare(a->ns, b->ns) ?: strcmp(a->host, b->host) ?:
	       strcmp(a->kind, b->kind) ?: strcmp(a->text, b->text);
}

int rscope_judge_incident(struct rscope_snapshot *snapshot)
{
	struct rscope_chronicle *chronicle = &snapshot->chronicle;
	struct rscope_waits waits;
	int err = rscope_find_waits(&waits, snapshot);

	err = err ?: rscope_give_verdict(chronicle, &waits) ?: add_causes(chronicle, &waits);
	rscope_waits_free(&waits);
	return err;
}

int rscope_write_timeline(struct rscope_snapshot *snapshot)
{
	struct rscope_chronicle *chronicle = &snapshot->chronicle;
	int err = 0;

	rscope_list_for_each(finding, &snapshot->findings)
		err = err
			      ?: add_entry(chronicle, finding->began_ns, finding->host, finding->id,
					   finding->severity, finding->evidence);
	rscope_list_for_each(event, &snapshot->host.events) {
		char text[sizeof(event->port) + sizeof(event->text) + sizeof(": ")];

		snprintf(text, sizeof(text), "%s%s%s", event->port.s, *event->port.s ? ": " : "",
			 event->text);
		if (!rscope_is_routine_event(event->kind))
			err = err
				      ?: add_entry(chronicle, event->ns, event->host, event->kind,
						   RSCOPE_INFO, text);
	}
	rscope_list_sort(&chronicle->entries, oldest_first);
	return err;
}
