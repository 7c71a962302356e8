// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Giving out the sheet's slots, and its entries for failures. */
#include "verbs/trace/tracer.h"

/* A reader may look only every few seconds, and the last report wants them too. */
#define KEPT_SOUND_QPS 4096

/* Slots of QPs that have gone, oldest first. */
struct line {
	__u32 slots[RSCOPE_SHEET_QPS];
	__u32 first;
	__u32 count;
};

static struct line sound, troubled;

void forget_slots(void)
{
	sound.count = troubled.count = 0;
}

static void begin_edit(__u64 *edits)
{
	add_to(edits, 1);
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

static void end_edit(__u64 *edits)
{
	__atomic_store_n(edits, *edits + 1, __ATOMIC_RELEASE);
}

void note_gap(enum rscope_trace_gap gap)
{
	struct rscope_sheet *sheet = own_sheet();

	if (sheet)
		rscope_store(&sheet->head.gaps, sheet->head.gaps | 1U << gap);
}

static struct rscope_traced_qp *take_oldest(struct rscope_sheet *sheet, struct line *line)
{
	line->count--;
	return &sheet->qps[line->slots[line->first++ % RSCOPE_SHEET_QPS]];
}

static struct rscope_traced_qp *take_slot(struct rscope_sheet *sheet)
{
	bool is_full = sheet->head.used == RSCOPE_SHEET_QPS;

	if (troubled.count > RSCOPE_SHEET_TROUBLED_QPS)
		return take_oldest(sheet, &troubled);
	if (sound.count > (is_full ? 0 : KEPT_SOUND_QPS))
		return take_oldest(sheet, &sound);
	if (is_full)
		return NULL;
	add_to(&sheet->head.used, 1);
	return &sheet->qps[sheet->head.used - 1];
}

/* The caller has both of the QP's turns, or nobody can find it yet. */
bool begin_life(struct traced_qp *qp)
{
	struct rscope_sheet *sheet = own_sheet();
	struct rscope_traced_qp *slot = sheet ? take_slot(sheet) : NULL;

	if (!slot) {
		note_gap(RSCOPE_GAP_NO_ROOM);
		return false;
	}
	if (qp->story.is_blind)
		note_gap(RSCOPE_GAP_BLIND_CQ);
	add_to(&sheet->head.lives, 1);
	qp->story.life = sheet->head.lives;
	qp->story.completed_ns = qp->story.polled_ns = qp->story.gone_ns = 0;
	qp->story.waiting_ns = qp->story.waiting_for = 0;
	qp->story.stall = (struct rscope_traced_stall){ 0 };
	qp->seen = (struct sighting){ .drains = qp->cq ? rscope_load(&qp->cq->drains) : 0,
				      .taken = qp->cq ? rscope_load(&qp->cq->taken) : 0 };
	qp->seen.swept_at = qp->seen.taken;
	qp->lead = (struct lead){ 0 };
	qp->until_timed = 0;
	begin_edit(&slot->edits);
	memset(&slot->story, 0, sizeof(*slot) - offsetof(struct rscope_traced_qp, story));
	slot->story = qp->story;
	end_edit(&slot->edits);
	rscope_store(&qp->slot, slot);
	return true;
}

void publish_story(struct traced_qp *qp)
{
	if (!qp->slot)
		return;
	begin_edit(&qp->slot->edits);
	qp->slot->story = qp->story;
	end_edit(&qp->slot->edits);
}

/* The caller has both of the QP's turns. */
void end_life(struct traced_qp *qp)
{
	struct line *line;

	if (!qp->slot)
		return;
	qp->story.gone_ns = rscope_clock(CLOCK_MONOTONIC);
	note_last_progress(qp, qp->story.gone_ns);
	publish_story(qp);
	line = qp->slot->error.ns || qp->story.fatal_event_ns || qp->story.stall.since_ns
		       ? &troubled
		       : &sound;
	line->slots[(line->first + line->count++) % RSCOPE_SHEET_QPS] = qp->slot - own_sheet()->qps;
	rscope_store(&qp->slot, NULL);
}

static bool has_same_peer(const struct rscope_traced_place *a, const struct rscope_traced_place *b)
{
	return rscope_addr_equal(&a->peer, &b->peer) && a->service_port == b->service_port;
}

static bool repeats(const struct rscope_traced_failure *a, const struct rscope_traced_failure *b)
{
	return a->count && a->call == b->call && a->error == b->error && a->clue == b->clue &&
	       a->reject_reason == b->reject_reason && has_same_peer(&a->place, &b->place) &&
	       !strcmp(a->place.device, b->place.device);
}

void note_failure(const struct rscope_traced_failure *failure)
{
	struct rscope_sheet *sheet = own_sheet();
	struct rscope_traced_failure *entry, earlier;

	if (!sheet)
		return;
	entry = sheet->head.failures;
	for (int i = 1; i < RSCOPE_SHEET_FAILURES && !repeats(entry, failure); i++) {
		struct rscope_traced_failure *other = &sheet->head.failures[i];

		if (repeats(other, failure) || other->last_ns < entry->last_ns)
			entry = other;
	}
	earlier = repeats(entry, failure) ? *entry : (struct rscope_traced_failure){ 0 };
	begin_edit(&sheet->head.edits);
	*entry = *failure;
	entry->count = earlier.count + 1;
	entry->last_ns = rscope_clock(CLOCK_MONOTONIC);
	entry->first_ns = earlier.first_ns ?: entry->last_ns;
	end_edit(&sheet->head.edits);
}

void forgive_probes(enum rscope_traced_call call)
{
	struct rscope_sheet *sheet = own_sheet();

	for (int i = 0; sheet && i < RSCOPE_SHEET_FAILURES; i++) {
		struct rscope_traced_failure *entry = &sheet->head.failures[i];

		if (!entry->count || entry->call != call || entry->clue ||
		    rscope_clock(CLOCK_MONOTONIC) - entry->first_ns > RSCOPE_SECOND)
			continue;
		begin_edit(&sheet->head.edits);
		*entry = (struct rscope_traced_failure){ 0 };
		end_edit(&sheet->head.edits);
	}
}

void note_connected(const struct rscope_traced_place *place)
{
	struct rscope_sheet *sheet = own_sheet();

	for (int i = 0; sheet && i < RSCOPE_SHEET_FAILURES; i++) {
		struct rscope_traced_failure *entry = &sheet->head.failures[i];

		if (entry->count && entry->call == RSCOPE_CALL_CONNECT && !entry->connected_ns &&
		    has_same_peer(&entry->place, place))
			rscope_store(&entry->connected_ns, rscope_clock(CLOCK_MONOTONIC));
	}
}
