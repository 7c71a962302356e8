// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* It is read and never mapped: a hole then costs no memory, and nothing can fault. */
#include "host/work/sheet.h"

#include <unistd.h>

#include "host/work/translate.h"

#define SLOTS_AT_ONCE 32
#define TRIES 3

/* What is settled under a count of edits is at the start of each slot. */
#define SETTLED_BYTES offsetof(struct rscope_traced_qp, signalled)

static bool read_all(int fd, void *to, size_t bytes, size_t offset)
{
	return pread(fd, to, bytes, (off_t)offset) == (ssize_t)bytes;
}

/* A copy takes its bytes in any order, so only two that agree are whole. Both start with edits. */
static bool agree(const void *one, const void *other, size_t bytes)
{
	return !(*(const __u64 *)one % 2) && !memcmp(one, other, bytes);
}

static bool read_head(int fd, struct rscope_sheet_head *head, bool has_ended)
{
	struct rscope_sheet_head again;

	for (int tries = 0; tries < TRIES; tries++)
		if (read_all(fd, head, sizeof(*head), 0) &&
		    read_all(fd, &again, sizeof(again), 0) &&
		    (has_ended || agree(head, &again, offsetof(struct rscope_sheet_head, lives))))
			return true;
	return false;
}

static int take_failures(struct rscope_sheet_copy *copy, const struct rscope_sheet_head *head,
			 uint64_t now_ns)
{
	copy->verbs.count = copy->connects.count = 0;
	for (int i = 0; i < RSCOPE_SHEET_FAILURES; i++) {
		const struct rscope_traced_failure *failure = &head->failures[i];
		struct rscope_failed_connect *connect;
		struct rscope_failed_verb *verb;

		if (!failure->count || !failure->last_ns || failure->call > RSCOPE_CALL_CONNECT)
			continue;
		if (failure->call == RSCOPE_CALL_CONNECT) {
			connect = rscope_list_add(&copy->connects);
			if (!connect)
				return -ENOMEM;
			rscope_translate_connect(connect, failure, &copy->owner, now_ns);
		} else {
			verb = rscope_list_add(&copy->verbs);
			if (!verb)
				return -ENOMEM;
			rscope_translate_verb(verb, failure, &copy->owner, now_ns);
		}
	}
	return 0;
}

/* A slot that keeps changing keeps its last row. */
static void take_slots(struct rscope_sheet_copy *copy, int fd, size_t first, size_t count,
		       bool has_ended, uint64_t now_ns)
{
	size_t offset =
		offsetof(struct rscope_sheet, qps) + first * sizeof(struct rscope_traced_qp);
	struct rscope_traced_qp slots[SLOTS_AT_ONCE], again[SLOTS_AT_ONCE];
	bool taken[SLOTS_AT_ONCE] = { 0 };
	size_t left = count;

	for (int tries = 0; left && tries < TRIES; tries++) {
		if (!read_all(fd, slots, count * sizeof(*slots), offset) ||
		    (!has_ended && !read_all(fd, again, count * sizeof(*again), offset)))
			return;
		for (size_t i = 0; i < count; i++) {
			if (taken[i] || (!has_ended && !agree(&slots[i], &again[i], SETTLED_BYTES)))
				continue;
			rscope_translate_qp(&copy->rows.items[first + i], &slots[i], &copy->owner,
					    now_ns);
			taken[i] = true;
			left--;
		}
	}
}

static void end_qps(struct rscope_sheet_copy *copy, uint64_t now_ns)
{
	rscope_list_for_each(row, &copy->rows) {
		row->qp.gone_ns = row->qp.gone_ns ?: now_ns;
		row->qp.work.stall.lasts = false;
	}
}

int rscope_read_sheet(struct rscope_sheet_copy *copy, int fd, size_t most_slots, bool has_ended,
		      uint64_t now_ns)
{
	struct rscope_sheet_head head;
	size_t count = rscope_min(copy->rows.count, most_slots);

	if (read_head(fd, &head, has_ended)) {
		/* A process that ended before we came has only its own word for its name. */
		if (!strcmp(copy->owner.command, "?") && *head.command)
			rscope_take_text(copy->owner.command, head.command, sizeof(head.command));
		copy->lives = head.lives;
		copy->gaps = head.gaps & ((1U << RSCOPE_TRACE_GAPS) - 1);
		count = rscope_min(rscope_min(head.used, RSCOPE_SHEET_QPS), most_slots);
		copy->is_cut = count < head.used;
		if (take_failures(copy, &head, now_ns))
			return -ENOMEM;
	}
	if (count < copy->rows.count) {
		free(copy->rows.items);
		memset(&copy->rows, 0, sizeof(copy->rows));
	}
	while (copy->rows.count < count)
		if (!rscope_list_add(&copy->rows))
			return -ENOMEM;
	for (size_t first = 0; first < count; first += SLOTS_AT_ONCE)
		take_slots(copy, fd, first, rscope_min(count - first, SLOTS_AT_ONCE), has_ended,
			   now_ns);
	if (has_ended)
		end_qps(copy, now_ns);
	return 0;
}

void rscope_sheet_copy_free(struct rscope_sheet_copy *copy)
{
	free(copy->rows.items);
	free(copy->verbs.items);
	free(copy->connects.items);
}
