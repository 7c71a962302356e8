// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/work/traces.h"

#include <sys/stat.h>

#include "host/owners/join.h"
#include "host/work/senders.h"
#include "util/hash.h"

/* A descriptor in a waiting connection counts against its sender's limit on open files. */
#define HOST_BACKLOG 512

/* How long the host's view has a troubled QP that has gone, or a failure. */
#define TROUBLE_NS (900 * RSCOPE_SECOND)

enum resource {
	SLOTS,
	SOUND_QPS, /* these two have gone */
	TROUBLED_QPS,
	VERBS,
	CONNECTS,
	RESOURCES,
};

struct amounts {
	size_t of[RESOURCES];
};

static const struct amounts in_all = { { 131072, RSCOPE_MAX_GONE_QPS, 4096, RSCOPE_KEPT_FAILURES,
					 RSCOPE_KEPT_FAILURES } };
static const struct amounts for_a_user = { { RSCOPE_SHEET_QPS, RSCOPE_MAX_GONE_QPS / 2, 1024,
					     RSCOPE_KEPT_FAILURES / 4, RSCOPE_KEPT_FAILURES / 4 } };

/* Ours follow the sheet's own. */
enum {
	GAP_QUOTA = RSCOPE_TRACE_GAPS,
	GAP_VERSION,
	GAPS,
};

static const char *const gap_texts[GAPS] = {
	[RSCOPE_GAP_DEVX] =
		"makes QPs through DevX, which cannot be traced; for UCX, set UCX_IB_MLX5_DEVX=n and UCX_TLS=rc_verbs,ud_verbs,sm,self",
	[RSCOPE_GAP_DIRECT] =
		"posts straight to mlx5's queues, where its work cannot be seen; for UCX, set UCX_TLS=rc_verbs,ud_verbs,sm,self",
	[RSCOPE_GAP_BLIND_CQ] =
		"sends through a CQ whose completions cannot be followed; make it with ibv_create_cq()",
	[RSCOPE_GAP_NO_ROOM] =
		"has QPs that are not traced, beyond 32768 or for want of memory; use fewer in one process",
	[RSCOPE_GAP_UNATTENDED] =
		"has ended its main thread, after which stalls cannot be seen; have main() wait for the others",
	[GAP_QUOTA] = "is beyond the limit on traced processes and QPs; trace fewer at once",
	[GAP_VERSION] =
		"has another version's tracing library; preload the one that was installed with this program",
};

struct rscope_traces {
	struct rscope_senders senders;
	bool is_for_job;
	struct rscope_owner gap_owners[GAPS]; /* the first with each; a PID of 0 if there is none */
	uint64_t ended_lives;
	struct rscope_trace_census census;
};

/* Something of the past, which is shown while there is room. */
struct memory {
	uint64_t ns;
	enum resource kind;
	struct rscope_sender *sender;
	size_t index;
};

struct refresh {
	struct rscope_traces *traces;
	struct rscope_host *host;
	uint64_t now_ns;
	struct rscope_hash users; /* what each has taken */
	struct amounts taken;
	struct rscope_hash owners; /* the owner of each QP that the kernel knows now */
	RSCOPE_LIST(struct memory) memories;
	rscope_told_qps told;
};

struct rscope_traces *rscope_traces_open_for_host(void)
{
	struct rscope_traces *traces = calloc(1, sizeof(*traces));
	const char *folder = rscope_trace_folder();
	struct sockaddr_un address;
	struct rscope_error error;

	if (!traces)
		return NULL;
	mkdir(folder, 0755);
	for (int nth = 0;
	     nth < RSCOPE_TRACE_SOCKETS && !rscope_trace_address(folder, nth, &address); nth++) {
		if (!rscope_listen(&traces->senders.listener, address.sun_path, SOCK_SEQPACKET, "",
				   &error) &&
		    !listen(traces->senders.listener.fd, HOST_BACKLOG))
			return traces;
		rscope_listener_close(&traces->senders.listener);
	}
	free(traces);
	return NULL;
}

static __u64 random_word(void)
{
	return (__u64)arc4random() << 32 | arc4random() | 1;
}

int rscope_traces_open_for_job(struct rscope_traces **opened, struct rscope_text *entry,
			       struct rscope_error *error)
{
	struct rscope_traces *traces = calloc(1, sizeof(*traces));
	__u64 number = random_word(), cookie = random_word();
	struct sockaddr_un address = rscope_tracer_address(number);
	int err;

	if (!traces)
		return rscope_out_of_memory(error);
	traces->is_for_job = true;
	traces->senders.cookie = cookie;
	err = rscope_listen_abstract(&traces->senders.listener, &address, SOCK_SEQPACKET);
	if (err) {
		rscope_traces_close(traces);
		return rscope_fail(
			error, -err,
			"cannot listen for the program (%s); a sandbox must allow AF_UNIX sockets",
			strerror(-err));
	}
	snprintf(entry->s, sizeof(entry->s), "%llx:%llx,", number, cookie);
	*opened = traces;
	return 0;
}

void rscope_traces_close(struct rscope_traces *traces)
{
	if (!traces)
		return;
	rscope_list_for_each(sender, &traces->senders.all) {
		rscope_end_sender(&traces->senders, sender);
		rscope_sheet_copy_free(&sender->copy);
	}
	rscope_listener_close(&traces->senders.listener);
	free(traces->senders.all.items);
	free(traces);
}

int rscope_traces_fd(const struct rscope_traces *traces)
{
	return traces->senders.listener.epoll;
}

void rscope_traces_greet(struct rscope_traces *traces)
{
	rscope_greet_senders(&traces->senders);
}

struct rscope_trace_census rscope_traces_census(const struct rscope_traces *traces)
{
	return traces->census;
}

static struct amounts *taken_by(struct refresh *refresh, uid_t uid)
{
	return rscope_hash_find_or_add(&refresh->users, &(struct rscope_key){ .id = uid });
}

static size_t room_for(const struct refresh *refresh, const struct amounts *own, enum resource kind)
{
	size_t left = in_all.of[kind] - refresh->taken.of[kind];

	return refresh->traces->is_for_job ? left
					   : rscope_min(left, for_a_user.of[kind] - own->of[kind]);
}

static void charge(struct refresh *refresh, struct amounts *own, enum resource kind, size_t amount)
{
	own->of[kind] += amount;
	refresh->taken.of[kind] += amount;
}

static void note_gap(struct rscope_traces *traces, int gap, const struct rscope_owner *owner)
{
	if (!traces->gap_owners[gap].pid)
		traces->gap_owners[gap] = *owner;
}

static int read_sender(struct refresh *refresh, struct rscope_sender *sender)
{
	struct rscope_traces *traces = refresh->traces;
	struct amounts *own = taken_by(refresh, sender->uid);
	bool has_left = rscope_sender_has_left(&traces->senders, sender);
	struct rscope_sheet_copy *copy = &sender->copy;

	if (!own || rscope_read_sheet(copy, sender->sheet, room_for(refresh, own, SLOTS), has_left,
				      refresh->now_ns))
		return -ENOMEM;
	charge(refresh, own, SLOTS, copy->rows.count);
	for (int gap = 0; gap < RSCOPE_TRACE_GAPS; gap++)
		if (copy->gaps & 1U << gap)
			note_gap(traces, gap, &copy->owner);
	if (copy->is_cut)
		note_gap(traces, GAP_QUOTA, &copy->owner);
	if (has_left) {
		traces->ended_lives += copy->lives;
		rscope_end_sender(&traces->senders, sender);
	} else {
		traces->census.running++;
		traces->census.unlisted_qps += copy->lives;
	}
	return 0;
}

static struct rscope_key key_of(const struct rscope_local_qp *qp)
{
	return rscope_text_key("%s %u", qp->device, qp->qpn);
}

static int index_owners(struct refresh *refresh)
{
	rscope_list_for_each(qp, &refresh->host->qps) {
		struct rscope_key key = key_of(qp);
		uint32_t *pid;

		if (qp->gone_ns || !rscope_owner_is_known(&qp->owner))
			continue;
		pid = rscope_hash_find_or_add(&refresh->owners, &key);
		if (!pid)
			return -ENOMEM;
		*pid = qp->owner.pid;
	}
	return 0;
}

/* One that has gone may have had the number earlier, and gets a row of its own. */
static int tell_qp(struct refresh *refresh, const struct rscope_local_qp *qp)
{
	struct rscope_key key = key_of(qp);
	const uint32_t *pid = rscope_hash_find(&refresh->owners, &key);
	struct rscope_local_qp *told;

	if (pid && *pid != qp->owner.pid && !qp->gone_ns)
		return 0;
	told = rscope_list_add(&refresh->told);
	if (!told)
		return -ENOMEM;
	*told = *qp;
	return 0;
}

static int remember(struct refresh *refresh, struct memory memory)
{
	struct memory *added = rscope_list_add(&refresh->memories);

	if (added)
		*added = memory;
	return added ? 0 : -ENOMEM;
}

static int gather(struct refresh *refresh, struct rscope_sender *sender)
{
	const struct rscope_sheet_copy *copy = &sender->copy;
	int err = 0;

	for (size_t i = 0; !err && i < copy->rows.count; i++) {
		const struct rscope_local_qp *qp = &copy->rows.items[i].qp;
		enum resource kind = rscope_qp_is_troubled(qp) ? TROUBLED_QPS : SOUND_QPS;

		if (copy->rows.items[i].life)
			err = qp->gone_ns ? remember(refresh, (struct memory){ qp->gone_ns, kind,
									       sender, i })
					  : tell_qp(refresh, qp);
	}
	for (size_t i = 0; !err && i < copy->verbs.count; i++)
		err = remember(refresh, (struct memory){ copy->verbs.items[i].attempts.last_ns,
							 VERBS, sender, i });
	for (size_t i = 0; !err && i < copy->connects.count; i++)
		err = remember(refresh, (struct memory){ copy->connects.items[i].attempts.last_ns,
							 CONNECTS, sender, i });
	return err;
}

/* The kernel's verbs layer may have told of it too. */
static int tell_connect(struct rscope_host *host, const struct rscope_failed_connect *connect)
{
	const struct rscope_attempts *told = &connect->attempts;
	struct rscope_failed_connect *added;

	rscope_list_for_each(known, &host->failed_connects)
		if (known->attempts.owner.pid == told->owner.pid &&
		    known->outcome == connect->outcome &&
		    known->attempts.peer.service_port == told->peer.service_port &&
		    rscope_addr_equal(&known->attempts.peer.address, &told->peer.address))
			return 0;
	added = rscope_list_add(&host->failed_connects);
	if (added)
		*added = *connect;
	return added ? 0 : -ENOMEM;
}

static int recall(struct refresh *refresh, const struct memory *memory)
{
	uint64_t life_ns = memory->kind == SOUND_QPS ? RSCOPE_GONE_QP_NS : TROUBLE_NS;
	struct amounts *own = taken_by(refresh, memory->sender->uid);
	struct rscope_sheet_copy *copy = &memory->sender->copy;
	bool is_kept;

	if (!own)
		return -ENOMEM;
	is_kept = room_for(refresh, own, memory->kind) &&
		  (refresh->traces->is_for_job || refresh->now_ns - memory->ns <= life_ns);
	charge(refresh, own, memory->kind, is_kept);
	if (memory->kind == VERBS) {
		if (is_kept)
			return rscope_join_failed_verb(refresh->host,
						       &copy->verbs.items[memory->index]);
		copy->verbs.items[memory->index].attempts.count = 0;
	} else if (memory->kind == CONNECTS) {
		if (is_kept)
			return tell_connect(refresh->host, &copy->connects.items[memory->index]);
		copy->connects.items[memory->index].attempts.count = 0;
	} else {
		if (is_kept)
			return tell_qp(refresh, &copy->rows.items[memory->index].qp);
		copy->rows.items[memory->index].life = 0;
	}
	return 0;
}

static int latest_first(const void *left, const void *right)
{
	const struct memory *a = left, *b = right;

	return rscope_compare(b->ns, a->ns) ?: rscope_compare(a->sender, b->sender) ?: rscope_compare(a->index, b->index);
}

#define KEEP_THOSE_WITH(list, member)                            \
	do {                                                     \
		size_t kept_ = 0;                                \
		rscope_list_for_each(item_, list)                \
			if (item_->member)                       \
				(list)->items[kept_++] = *item_; \
		rscope_list_shrink(list, kept_);                 \
	} while (0)

/* What an ended process has lost room for will never be shown again. */
static void forget_the_rest(struct rscope_senders *senders)
{
	size_t kept = 0;

	rscope_list_for_each(sender, &senders->all) {
		struct rscope_sheet_copy *copy = &sender->copy;

		if (sender->has_ended) {
			KEEP_THOSE_WITH(&copy->rows, life);
			KEEP_THOSE_WITH(&copy->verbs, attempts.count);
			KEEP_THOSE_WITH(&copy->connects, attempts.count);
		}
		if (!sender->has_ended || copy->rows.count || copy->verbs.count ||
		    copy->connects.count)
			senders->all.items[kept++] = *sender;
		else
			rscope_sheet_copy_free(copy);
	}
	senders->all.count = kept;
}

static void explain_gaps(struct rscope_traces *traces, struct rscope_host *host)
{
	struct rscope_senders *senders = &traces->senders;

	note_gap(traces, GAP_QUOTA,
		 &(struct rscope_owner){ .pid = senders->over_quota_pid, .command = "?" });
	note_gap(traces, GAP_VERSION,
		 &(struct rscope_owner){ .pid = senders->other_version_pid, .command = "?" });
	senders->over_quota_pid = senders->other_version_pid = 0;
	for (int gap = GAPS - 1; gap >= 0; gap--)
		if (traces->gap_owners[gap].pid)
			snprintf(host->work_missing, sizeof(host->work_missing), "%.80s %s",
				 rscope_owner_text(&traces->gap_owners[gap]).s, gap_texts[gap]);
}

static int take_all(struct refresh *refresh)
{
	struct rscope_senders *senders = &refresh->traces->senders;
	int err = senders->all.count ? index_owners(refresh) : 0;

	rscope_list_for_each(sender, &senders->all) {
		if (!err && sender->sheet >= 0)
			err = read_sender(refresh, sender);
		err = err ?: gather(refresh, sender);
	}
	rscope_list_sort(&refresh->memories, latest_first);
	rscope_list_for_each(memory, &refresh->memories)
		err = err ?: recall(refresh, memory);
	return err ?: rscope_join_qps(refresh->host, &refresh->told);
}

int rscope_traces_refresh(struct rscope_traces *traces, struct rscope_snapshot *snapshot)
{
	struct refresh refresh = { .traces = traces,
				   .host = &snapshot->host,
				   .now_ns = snapshot->now_ns };
	int err;

	rscope_greet_senders(&traces->senders);
	rscope_hash_init(&refresh.users, sizeof(struct amounts));
	rscope_hash_init(&refresh.owners, sizeof(uint32_t));
	traces->census = (struct rscope_trace_census){ .processes = traces->senders.greeted };
	if (!traces->is_for_job)
		memset(traces->gap_owners, 0, sizeof(traces->gap_owners));
	*snapshot->host.work_missing = '\0';
	err = take_all(&refresh);
	traces->census.unlisted_qps = rscope_elapsed(
		refresh.told.count, traces->census.unlisted_qps + traces->ended_lives);
	forget_the_rest(&traces->senders);
	explain_gaps(traces, &snapshot->host);
	rscope_hash_clear(&refresh.users);
	rscope_hash_clear(&refresh.owners);
	free(refresh.memories.items);
	free(refresh.told.items);
	return err;
}
