// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/trace/timeline.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define SPELL_NS (60 * RSCOPE_SECOND)

/* Routine spells, and as many others. Beyond them, all events of a kind are taken as alike. */
#define MOST_SPELLS 16

struct told_event {
	uint64_t ns;
	char device[RSCOPE_DEVICE_NAME];
	uint32_t port;
	char text[sizeof(((struct rscope_event *)NULL)->text)];
};

struct spell {
	const char *kind;
	struct told_event first;
	struct told_event latest;
	uint64_t count;
	bool is_shown;
};

void rscope_timeline_init(struct rscope_timeline *timeline)
{
	*timeline = (struct rscope_timeline){ 0 };
	rscope_hash_init(&timeline->spells, sizeof(struct spell));
}

void rscope_timeline_clear(struct rscope_timeline *timeline)
{
	rscope_hash_clear(&timeline->spells);
}

void rscope_timeline_add(struct rscope_timeline *timeline, const struct rscope_happening *happening,
			 const char *format, ...)
{
	struct rscope_key key = rscope_text_key(
		"%s %s %u %u %s %s", happening->kind, happening->device, happening->port,
		happening->owner->pid, happening->owner->command, happening->topic);
	size_t *open = &timeline->open[rscope_is_routine_event(happening->kind)];
	struct spell *spell;
	va_list arguments;

	if (*open >= MOST_SPELLS && !rscope_hash_find(&timeline->spells, &key))
		key = rscope_text_key("%s", happening->kind);
	spell = rscope_hash_find_or_add(&timeline->spells, &key);
	if (!spell)
		return;
	spell->kind = happening->kind;
	spell->latest.ns = happening->ns;
	spell->latest.port = happening->port;
	snprintf(spell->latest.device, sizeof(spell->latest.device), "%s", happening->device);
	va_start(arguments, format);
	vsnprintf(spell->latest.text, sizeof(spell->latest.text), format, arguments);
	va_end(arguments);
	if (!spell->count++) {
		spell->first = spell->latest;
		++*open;
	}
}

static void note(struct rscope_host *host, const char *kind, const struct told_event *event,
		 uint64_t count)
{
	struct rscope_port port = { .number = event->port };

	memcpy(port.device, event->device, sizeof(port.device));
	/* A CQ, or a device as a whole, is on no one port. */
	rscope_list_for_each(each, &host->ports)
		if (!port.number && !strcmp(each->device, port.device))
			port.number = each->number;
	if (count > 1)
		rscope_host_note_event(host, event->ns, &port, kind,
				       "%llu more, of which the latest: %s",
				       (unsigned long long)count, event->text);
	else
		rscope_host_note_event(host, event->ns, &port, kind, "%s", event->text);
}

void rscope_timeline_show(struct rscope_timeline *timeline, uint64_t now_ns, bool is_last,
			  struct rscope_host *host)
{
	struct spell *spell;

	rscope_hash_for_each(spell, &timeline->spells) {
		if (!spell->is_shown)
			note(host, spell->kind, &spell->first, 1);
		spell->is_shown = true;
	}
	rscope_hash_for_each(spell, &timeline->spells) {
		if (!is_last && rscope_elapsed(spell->first.ns, now_ns) < SPELL_NS)
			continue;
		if (spell->count > 1)
			note(host, spell->kind, &spell->latest, spell->count - 1);
		timeline->open[rscope_is_routine_event(spell->kind)]--;
		rscope_hash_remove(&timeline->spells, spell);
	}
}
