// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/snapshot.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A damaged capture could otherwise add these without end. */
#define MAX_NOTES 256

static struct rscope_interface *find_interface(const struct rscope_snapshot *snapshot,
					       uint32_t index)
{
	for (size_t i = 0; i < snapshot->interfaces.count; i++)
		if (snapshot->interfaces.items[i].index == index)
			return &snapshot->interfaces.items[i];
	return NULL;
}

struct rscope_text rscope_interface_text(const struct rscope_snapshot *snapshot, uint32_t index)
{
	const struct rscope_interface *interface = find_interface(snapshot, index);
	struct rscope_text text;

	if (interface)
		snprintf(text.s, sizeof(text.s), "%s", interface->name);
	else
		snprintf(text.s, sizeof(text.s), "if%u", index);
	return text;
}

void rscope_snapshot_name_interface(struct rscope_snapshot *snapshot, uint32_t index,
				    const char *name, const char *hook)
{
	struct rscope_interface *interface = find_interface(snapshot, index);

	if (!interface && snapshot->interfaces.count < MAX_NOTES)
		interface = rscope_list_add(&snapshot->interfaces);
	if (!interface)
		return;
	interface->index = index;
	interface->hook = hook;
	snprintf(interface->name, sizeof(interface->name), "%s", name);
	rscope_defuse(interface->name);
}

void rscope_snapshot_forget_interface(struct rscope_snapshot *snapshot, uint32_t index)
{
	struct rscope_interface *interface = find_interface(snapshot, index);

	if (interface)
		*interface = snapshot->interfaces.items[--snapshot->interfaces.count];
}

void rscope_snapshot_warn(struct rscope_snapshot *snapshot, const char *format, ...)
{
	struct rscope_warning *warning;
	va_list arguments;

	if (snapshot->warnings.count == MAX_NOTES) {
		memmove(snapshot->warnings.items, snapshot->warnings.items + 1,
			--snapshot->warnings.count * sizeof(*warning));
		snapshot->warnings_dropped++;
	}
	warning = rscope_list_add(&snapshot->warnings);
	if (!warning)
		return;
	va_start(arguments, format);
	vsnprintf(warning->text, sizeof(warning->text), format, arguments);
	va_end(arguments);
	rscope_defuse(warning->text);
}

void rscope_snapshot_clear_groups(struct rscope_snapshot *snapshot)
{
	rscope_list_for_each(group, &snapshot->groups)
		rscope_release(&rscope_group_schema, group);
	snapshot->groups.count = 0;
}

void rscope_snapshot_free(struct rscope_snapshot *snapshot)
{
	rscope_release(&rscope_snapshot_schema, snapshot);
}
