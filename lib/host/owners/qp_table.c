// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/owners/qp_table.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "host/owners/process.h"

struct thread {
	uint64_t start;
	struct rscope_owner owner;
};

/* The next table, being made from the last one and a listing. */
struct update {
	const struct rscope_qp_table *table;
	uint64_t now_ns;
	struct rscope_hash threads; /* so that /proc is read once for all of a thread's QPs */
	bool *carried;		    /* by place in the last table */
	struct rscope_local_qp *qps;
	struct rscope_qp_history *histories;
	size_t count;
};

static const struct thread *look_up_thread(struct update *update, uint32_t id)
{
	struct thread *thread =
		rscope_hash_find_or_add(&update->threads, &(struct rscope_key){ .id = id });

	if (!thread || !id || thread->owner.pid)
		return thread;
	thread->start = rscope_thread_start(id);
	rscope_describe_process(id, &thread->owner);
	/* It ended while it was being read, and the PID may be another's by now. */
	if (rscope_thread_start(id) != thread->start)
		*thread = (struct thread){ .owner = { .pid = id, .command = "?" } };
	return thread;
}

static bool is_same_qp(const struct rscope_local_qp *old, const struct rscope_qp_history *history,
		       const struct rscope_listed_qp *listed, const struct thread *thread)
{
	if (strcmp(old->type, listed->type) != 0 ||
	    (old->remote_qpn && listed->remote_qpn && old->remote_qpn != listed->remote_qpn))
		return false;
	if (*listed->module)
		return !old->owner.pid && (!strcmp(old->owner.command, listed->module) ||
					   !strcmp(old->owner.command, RSCOPE_CM_MODULE) ||
					   !strcmp(listed->module, RSCOPE_CM_MODULE));
	/* A QP outlives the thread that made it, and the kernel then names nobody. */
	if (!listed->thread)
		return !old->gone_ns && (history->thread || !*old->owner.command);
	return history->thread == listed->thread &&
	       (!thread->start || thread->start == history->thread_start);
}

/* It may be among the gone: a dump resumes by position, so it can skip a QP as others go. */
static uint32_t find_earlier(const struct update *update, const struct rscope_listed_qp *listed,
			     const struct thread *thread)
{
	const struct rscope_qp_index *index = &update->table->index;
	uint32_t place = rscope_qp_index_namesake(index, listed);

	if (!place || update->carried[place - 1] ||
	    !is_same_qp(&update->table->qps[place - 1], &index->histories[place - 1], listed,
			thread))
		return 0;
	return place;
}

static void carry(struct update *update, size_t old)
{
	update->qps[update->count] = update->table->qps[old];
	update->histories[update->count++] = update->table->histories[old];
	update->carried[old] = true;
}

static bool is_failed(const struct rscope_local_qp *qp)
{
	return !strcmp(qp->state, "ERR") || !strcmp(qp->state, "SQE");
}

static void note_health(struct rscope_local_qp *qp, const struct rscope_listed_qp *listed,
			uint64_t now_ns)
{
	qp->failed_ns = is_failed(qp) ? qp->failed_ns ?: now_ns : 0;
	if (!qp->failed_ns)
		qp->well_ns = now_ns;
	else if (!listed->is_disconnected)
		qp->unclosed_ns = now_ns;
}

static int add_listed(struct update *update, const struct rscope_listed_qp *listed)
{
	const struct thread *thread = look_up_thread(update, listed->thread);
	struct rscope_qp_history *history = &update->histories[update->count];
	struct rscope_local_qp *qp = &update->qps[update->count];
	uint32_t earlier;

	if (!thread)
		return -ENOMEM;
	earlier = find_earlier(update, listed, thread);
	if (earlier) {
		carry(update, earlier - 1);
	} else {
		update->count++;
		history->absent_ns = update->table->complete_ns;
		qp->well_ns = update->table->complete_ns;
		history->thread = listed->thread;
		history->thread_start = thread->start;
	}
	if (!earlier || thread->start)
		qp->owner = thread->owner;
	/* Its cm_id names the real module, and may come later or go first. */
	if (*listed->module && (!earlier || strcmp(listed->module, RSCOPE_CM_MODULE) != 0))
		memcpy(qp->owner.command, listed->module, sizeof(qp->owner.command));
	if (listed->ends.remote_port) {
		history->ends = listed->ends;
		qp->peer = (struct rscope_qp_peer){ listed->ends.remote, listed->service_port };
	}
	memcpy(qp->device, listed->device, sizeof(qp->device));
	snprintf(qp->type, sizeof(qp->type), "%s", listed->type);
	snprintf(qp->state, sizeof(qp->state), "%s", listed->state);
	qp->port = listed->port;
	qp->qpn = listed->qpn;
	qp->remote_qpn = listed->remote_qpn ?: qp->remote_qpn;
	note_health(qp, listed, update->now_ns);
	qp->gone_ns = 0;
	qp->listed = true;
	return 0;
}

static bool was_unread(const struct rscope_qp_listing *listing, const char *device)
{
	for (size_t i = 0; i < listing->devices.count; i++)
		if (listing->devices.items[i].err &&
		    (!device || !strcmp(listing->devices.items[i].name, device)))
			return true;
	return false;
}

static void add_unlisted(struct update *update, const struct rscope_qp_listing *listing)
{
	const struct rscope_local_qp *old = update->table->qps;
	size_t count = update->table->count;
	size_t rooms[] = { RSCOPE_MAX_GONE_QPS, RSCOPE_MAX_TROUBLED_QPS };

	for (size_t i = 0; i < count; i++)
		if (!update->carried[i] && !old[i].gone_ns && was_unread(listing, old[i].device))
			carry(update, i);
	/* The latest to go come first, and so are the ones that are kept. */
	for (size_t i = 0; i < count; i++) {
		uint64_t gone_ns = old[i].gone_ns ?: update->now_ns;
		bool is_kept = rscope_qp_is_troubled(&old[i]) && rooms[true];

		if (update->carried[i] || !rooms[is_kept] ||
		    (!is_kept && rscope_elapsed(gone_ns, update->now_ns) > RSCOPE_GONE_QP_NS))
			continue;
		carry(update, i);
		update->qps[update->count - 1].gone_ns = gone_ns;
		rooms[is_kept]--;
	}
}

int rscope_qp_table_show(const struct rscope_qp_table *table, struct rscope_host *host)
{
	host->qps.count = 0;
	for (size_t i = 0; i < table->count; i++) {
		struct rscope_local_qp *row = rscope_list_add(&host->qps);

		if (!row)
			return -ENOMEM;
		*row = table->qps[i];
	}
	return 0;
}

int rscope_qp_table_update(struct rscope_qp_table *table, const struct rscope_qp_listing *listing,
			   struct rscope_snapshot *snapshot)
{
	struct rscope_host *host = &snapshot->host;
	size_t room = listing->qps.count + table->count + 1;
	struct update update = {
		.table = table,
		.now_ns = snapshot->now_ns,
		.carried = calloc(room, sizeof(*update.carried)),
		.qps = calloc(room, sizeof(*update.qps)),
		.histories = calloc(room, sizeof(*update.histories)),
	};
	int err = update.carried && update.qps && update.histories ? 0 : -ENOMEM;

	rscope_hash_init(&update.threads, sizeof(struct thread));
	for (size_t i = 0; !err && i < listing->qps.count; i++)
		err = add_listed(&update, &listing->qps.items[i]);
	if (!err)
		add_unlisted(&update, listing);
	rscope_hash_clear(&update.threads);
	free(update.carried);
	if (err) {
		free(update.qps);
		free(update.histories);
		return err;
	}
	free(table->qps);
	free(table->histories);
	table->qps = update.qps;
	table->count = update.count;
	table->histories = update.histories;
	if (!was_unread(listing, NULL))
		table->complete_ns = snapshot->now_ns;
	return rscope_qp_table_show(table, host)
		       ?: rscope_qp_index_build(&table->index, host, table->histories);
}

void rscope_qp_table_init(struct rscope_qp_table *table)
{
	*table = (struct rscope_qp_table){ 0 };
	rscope_qp_index_init(&table->index);
}

void rscope_qp_table_free(struct rscope_qp_table *table)
{
	rscope_qp_index_clear(&table->index);
	free(table->qps);
	free(table->histories);
}
