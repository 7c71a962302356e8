/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The tracing library's records of a program's verbs objects.
 *
 * Posting and polling are inline calls through pointers in those objects, so it replaces the
 * pointers and keeps the provider's. All else happens under one lock, which those never take. After
 * it come a QP's turns, the poster's first.
 */
#pragma once

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <sys/queue.h>

#include "proto/accounts.h"
#include "proto/trace.h"
#include "util/clock.h"
#include "verbs/preload/table.h"
#include "verbs/trace/turn.h"

#define TICK_NS (250 * RSCOPE_MS)

/* For a count that has one writer at a time, and readers at any time. */
#define add_to(place, amount) rscope_store(place, rscope_load(place) + (amount))

/* The call that ours stands in front of. Its @library may have been opened with RTLD_LOCAL. */
#define REAL_IN(library, name, version)                                          \
	({                                                                       \
		static void *found;                                              \
		(__typeof__(&(name)))find_real(&found, library, #name, version); \
	})
#define REAL_AT(name, version) REAL_IN("libibverbs.so.1", name, version)
#define REAL(name) REAL_AT(name, "IBVERBS_1.1")

void *find_real(void **found, const char *library, const char *name, const char *version);

/* Whether the shim of 'run' is loaded too, and our calls go on to it. */
bool comes_before_shim(void);

struct traced_context {
	struct ibv_context_ops provider;
	struct ibv_cq_ex *(*create_cq_ex)(struct ibv_context *, struct ibv_cq_init_attr_ex *);
	struct ibv_qp *(*create_qp_ex)(struct ibv_context *, struct ibv_qp_init_attr_ex *);
};

struct traced_cq {
	int (*poll_cq)(struct ibv_cq *cq, int room, struct ibv_wc *completions);
	int (*start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
	int (*next_poll)(struct ibv_cq_ex *cq);
	/* Only their moving matters, so threads may lose each other's additions. */
	__u64 drains; /* polls that left it empty */
	__u64 taken;  /* completions */

	_Alignas(64) unsigned int users; /* QPs that send through it */
	int capacity;
	int channel_fd;	       /* or -1 */
	unsigned int *waiters; /* threads in ibv_get_cq_event() on that channel, or NULL */
	bool is_armed;
	__u16 armings;
	__u64 drains_at_arming;
};

/* Unsignalled requests in a row. */
struct lead {
	__u64 bytes;
	__u64 last_id;
	__u32 largest;
	__u8 kind; /* of the largest; unknown if there is none */
	bool is_mixed;
};

/* A signalled request. Sends complete in order, so a ring of these matches them. */
struct request {
	__u64 id;
	__u64 posted_ns; /* if it is timed */
	__u32 index;	 /* among the signalled */
	__u32 bytes;
	__u16 armings; /* of its CQ, when it was posted */
	__u8 kind;
	bool has_lead;
	struct lead lead; /* that completes with it; not written without has_lead */
};

/* What is being built between ibv_wr_start() and ibv_wr_complete(). */
struct batch {
	bool *turn; /* NULL outside a batch */
	__u64 signalled;
	struct lead lead_before;
	__u64 id; /* these three are of the request that awaits its data */
	unsigned int flags;
	__u8 kind;
	struct rscope_traced_posts posts;
};

/* What the watcher saw at its last tick. */
struct sighting {
	__u64 completions;
	__u64 receives;
	__u64 drains;
	__u64 taken;
	__u64 swept_at; /* ->taken, when all that was in the CQ had last been seen */
	__u64 swept_ns;
	long gbits; /* of its link, once that has mattered */
	__u64 waited_ns;
	unsigned int late_sweeps;
};

/*
 * Never freed, since a poller can find one while its QP is being destroyed. Posters, pollers and
 * the watcher each have their own cache lines.
 */
struct traced_qp {	      /* NOLINT(clang-analyzer-optin.performance.Padding) */
	struct ibv_qp *verbs; /* NULL while the record is unused */
	struct ibv_context *context;
	struct ibv_cq *send_cq, *recv_cq;
	__u32 qpn;
	__u32 ring_mask;
	struct request *ring;
	struct rscope_traced_qp *slot; /* NULL in a child of fork(), until that posts */
	struct traced_cq *cq;	       /* of its sends, or NULL if that cannot be followed */
	int (*post_send)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
	bool signals_all;

	_Alignas(64) struct turn poster;
	struct lead lead;
	unsigned int until_timed;
	struct batch batch;
	struct ibv_qp_ex provider; /* only its function pointers */

	_Alignas(64) struct turn poller;

	_Alignas(64) struct rscope_traced_story story;
	struct sighting seen;
	bool was_accepted; /* by rdma_accept() */
	LIST_ENTRY(traced_qp) link;
};

static inline struct traced_context *context_record(struct ibv_context *context)
{
	return table_find(context, ITSELF);
}

/* The oldest signalled request that has not completed, or NULL if the ring had no room for it. */
static inline const struct request *oldest_request(const struct traced_qp *qp, __u64 reaped)
{
	const struct request *request = &qp->ring[reaped & qp->ring_mask];

	return request->index == (__u32)reaped ? request : NULL;
}

/* watcher.c. The lock keeps errno, and holds off the thread's cancellation. */
void lock_records(void);
void unlock_records(void);

/* All of the rest need the lock, unless they say otherwise. */

/* Made at the first call. NULL if it cannot be. */
struct rscope_sheet *own_sheet(void);

/* readers.c: only for the watcher's thread, and with no lock. */
void find_readers(void);
void offer_sheet(int fd);
void leave_readers(void);

/* sheet.c */
void note_gap(enum rscope_trace_gap gap);
bool begin_life(struct traced_qp *qp);
void publish_story(struct traced_qp *qp);
void end_life(struct traced_qp *qp);
void note_failure(const struct rscope_traced_failure *failure);
/* A program may try sizes until one is taken. */
void forgive_probes(enum rscope_traced_call call);
void note_connected(const struct rscope_traced_place *place);
void forget_slots(void);

/* records.c */
LIST_HEAD(traced_qps, traced_qp);
extern struct traced_qps traced_qps;
void follow_context(struct ibv_context *context);
void forget_context(struct ibv_context *context);
void follow_cq(struct ibv_cq *cq, struct ibv_cq_ex *extended);
void forget_cq(struct ibv_cq *cq);
struct traced_qp *follow_qp(struct ibv_qp *qp, __u32 max_send_wr, bool signals_all);
void forget_qp(struct traced_qp *qp);
/* Leaves nothing outstanding, as after a reset. With @afresh, a new life begins. */
void clear_work(struct traced_qp *qp, bool afresh);
void disown_qps_after_fork(void);
/* These two need no lock. */
bool adopt_inherited(struct traced_qp *qp);
unsigned int *waiters_on(int channel_fd);

/* story.c */
struct rscope_traced_place place_of(struct ibv_context *context);
void note_modified(struct traced_qp *qp, const struct ibv_qp_attr *attr, int mask);
void note_event(const struct ibv_async_event *event);
/* These two take the lock themselves. */
void note_failed_modify(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask, int err);
void note_failed_call(enum rscope_traced_call call, struct ibv_context *context, __u64 bytes);

/* stalls.c */
void watch_qps(__u64 now_ns, __u64 passed_ns);
void note_last_progress(struct traced_qp *qp, __u64 now_ns);

/* posts.c, polls.c and verbs.c: what goes in the providers' places. None needs the lock. */
int trace_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int trace_poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *completions);
int trace_start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
int trace_next_poll(struct ibv_cq_ex *cq);
int trace_req_notify_cq(struct ibv_cq *cq, int solicited_only);
struct ibv_cq_ex *trace_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
struct ibv_qp *trace_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);

/* builders.c: ibv_wr_*(). A provider may put its own back when the QP is modified. */
void trace_builders(struct traced_qp *qp);
void untrace_builders(struct traced_qp *qp);
