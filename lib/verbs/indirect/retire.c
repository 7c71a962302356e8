// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Grace periods. An offer has one mark at a time, which outlasts the call that took it. So calls
 * that overlap share the wait, and one that is repeated with no timeout gets somewhere.
 */
#include <sys/timerfd.h>

#include "util/clock.h"
#include "verbs/indirect/table.h"
#include "verbs/last_error.h"

#define FIRST_NAP_NS 10000
#define LONGEST_NAP_NS RSCOPE_MS
#define FOR_GOOD UINT64_MAX

/* How long a client has to refuse the request that fails its QP. One that is alive takes an RTT. */
#define REFUSAL_NS (100 * RSCOPE_MS)
#define IN_NO_REGION (1ULL << 63)

/* Of an offer, in a grace period. */
enum standing {
	PASSED,
	LATE,
	DISCONNECTING,
};

struct grace {
	struct rscope_pointer_table *table;
	struct rscope_table_offer *only; /* or NULL for all */
	__u64 generation;
};

static void close_offer(struct rscope_table_offer *offer)
{
	if (offer->closed)
		return;
	offer->closed = ++offer->table->generation;
	if (offer->method->offer.close)
		offer->method->offer.close(offer);
}

static bool catch_up(struct rscope_table_offer *offer, __u64 generation)
{
	const struct rscope_offer_ops *ops = &offer->method->offer;

	while (offer->passed < generation) {
		if (offer->marked == offer->passed) {
			/* A write that the mark misses must see the pointers as they are now. */
			__atomic_thread_fence(__ATOMIC_SEQ_CST);
			offer->marked = offer->table->generation;
			if (ops->mark)
				ops->mark(offer);
		}
		if (!ops->has_passed(offer))
			return false;
		offer->passed =
			offer->closed && offer->marked >= offer->closed ? FOR_GOOD : offer->marked;
	}
	return true;
}

/*
 * A QP that has been reset drops packets in silence, and its client would wait out all its retries.
 * A WRITE that it must refuse takes the client's QP to the error state at once (IBTA 9.9.3, class
 * C), and the NAK does the same to ours. Returns false if none could be posted.
 */
static bool fail_peer(struct rscope_table_offer *offer)
{
	struct ibv_sge byte = { .length = 1 };
	struct ibv_send_wr wr = {
		.wr_id = rscope_wr_id(RSCOPE_FAIL_PEER, 0),
		.sg_list = &byte,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.wr.rdma = { IN_NO_REGION, UINT32_MAX },
	};

	if (rscope_make_region(&offer->qp, byte.length, 0, &offer->disconnection.byte))
		return false;
	byte.addr = (uintptr_t)offer->disconnection.byte->addr;
	byte.lkey = offer->disconnection.byte->lkey;
	return !rscope_post_send(&offer->qp, &wr);
}

/* The error state is not enough: Soft-RoCE may still be copying a packet, which a reset awaits. */
static enum standing cut_off(struct rscope_table_offer *offer, bool disconnect)
{
	struct rscope_disconnection *disconnection = &offer->disconnection;
	enum ibv_qp_state state = rscope_qp_state(&offer->qp);
	__u64 now_ns = rscope_clock(CLOCK_MONOTONIC);

	if (state != IBV_QPS_RESET) {
		if (!disconnect)
			return LATE;
		if (!disconnection->reset_ns) {
			bool told = state == IBV_QPS_RTS && fail_peer(offer);

			disconnection->reset_ns = now_ns + (told ? REFUSAL_NS : 0);
		}
		if (state == IBV_QPS_RTS && now_ns < disconnection->reset_ns)
			return DISCONNECTING;
		rscope_force_qp(&offer->qp, IBV_QPS_ERR);
		if (rscope_force_qp(&offer->qp, IBV_QPS_RESET))
			return LATE;
	}
	offer->was_reset = true;
	offer->passed = FOR_GOOD;
	close_offer(offer);
	return PASSED;
}

static enum standing advance(struct rscope_table_offer *offer, __u64 generation, bool disconnect)
{
	/* Once the client has been told, it is too late for its write to end. */
	if (offer->disconnection.reset_ns && !offer->was_reset)
		return cut_off(offer, true);
	return catch_up(offer, generation) ? PASSED : cut_off(offer, disconnect);
}

/* Returns the worst standing, and in *@laggard an offer that has it. */
static enum standing advance_all(const struct grace *grace, bool disconnect,
				 const struct rscope_table_offer **slowest)
{
	struct rscope_table_offer *offer;
	enum standing worst = PASSED;

	/* On past the first, so that all are marked at once. */
	LIST_FOREACH(offer, &grace->table->offers, link) {
		enum standing standing;

		if (grace->only && offer != grace->only)
			continue;
		standing = advance(offer, grace->generation, disconnect);
		if (standing > worst) {
			worst = standing;
			*slowest = offer;
		}
	}
	return worst;
}

static int time_out(const struct rscope_table_offer *slowest, bool disconnect)
{
	if (disconnect)
		return rscope_refuse(EIO,
				     "cannot reset QP %u, whose writes may still land; check the "
				     "kernel's log",
				     slowest->qp.verbs->qp_num);
	return rscope_refuse(
		ETIMEDOUT, "a write on QP %u may still land: %s, or pass RSCOPE_RETIRE_DISCONNECT",
		slowest->qp.verbs->qp_num, slowest->method->if_late);
}

static int check_flags(unsigned int flags)
{
	if (flags & ~RSCOPE_RETIRE_DISCONNECT)
		return rscope_refuse(
			EINVAL, "the flags are %#x; give 0 or RSCOPE_RETIRE_DISCONNECT", flags);
	return 0;
}

static int await(struct grace *grace, int timeout_ms, unsigned int flags)
{
	__u64 deadline = rscope_clock(CLOCK_MONOTONIC) + timeout_ms * RSCOPE_MS;
	struct rscope_pointer_table *table = grace->table;
	int err = check_flags(flags);

	if (err)
		return err;
	pthread_mutex_lock(&table->lock);
	if (grace->only)
		close_offer(grace->only);
	grace->generation = table->generation;
	for (__u64 nap = FIRST_NAP_NS;; nap = rscope_min(2 * nap, LONGEST_NAP_NS)) {
		bool late = timeout_ms >= 0 && rscope_clock(CLOCK_MONOTONIC) >= deadline;
		bool disconnect = late && flags & RSCOPE_RETIRE_DISCONNECT;
		const struct rscope_table_offer *slowest = NULL;
		enum standing worst = advance_all(grace, disconnect, &slowest);
		struct timespec pause = rscope_timespec(nap);

		if (worst == LATE && late)
			err = time_out(slowest, disconnect);
		if (worst == PASSED || err)
			break;
		pthread_mutex_unlock(&table->lock);
		nanosleep(&pause, NULL);
		pthread_mutex_lock(&table->lock);
	}
	pthread_mutex_unlock(&table->lock);
	return err;
}

int rscope_retire_buffers(struct rscope_pointer_table *table, int timeout_ms, unsigned int flags)
{
	return await(&(struct grace){ .table = table }, timeout_ms, flags);
}

int rscope_drain_offer(struct rscope_table_offer *offer, int timeout_ms, unsigned int flags)
{
	return await(&(struct grace){ .table = offer->table, .only = offer }, timeout_ms, flags);
}

/* No event tells that a write has landed, so the descriptor is a timer that runs while one may. */
static void set_timer(const struct rscope_retiring *retiring)
{
	struct itimerspec when = { 0 };

	if (retiring->retired < retiring->wanted)
		when.it_value = rscope_timespec(retiring->nap_ns);
	if (retiring->timer >= 0)
		timerfd_settime(retiring->timer, 0, &when, NULL);
}

int rscope_retiring_fd(struct rscope_pointer_table *table)
{
	struct rscope_retiring *retiring = &table->retiring;
	int fd;

	pthread_mutex_lock(&table->lock);
	if (retiring->timer < 0) {
		retiring->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
		set_timer(retiring);
	}
	fd = retiring->timer;
	if (fd < 0)
		rscope_lack("a timer");
	pthread_mutex_unlock(&table->lock);
	return fd;
}

uint64_t rscope_start_retiring(struct rscope_pointer_table *table)
{
	struct rscope_retiring *retiring = &table->retiring;
	bool was_idle;
	__u64 ticket;

	pthread_mutex_lock(&table->lock);
	was_idle = retiring->retired >= retiring->wanted;
	/* A generation of its own, so that the descriptor tells of it even if no pointer has moved.
	 */
	ticket = retiring->wanted = ++table->generation;
	if (was_idle) {
		retiring->since_ns = rscope_clock(CLOCK_MONOTONIC);
		retiring->nap_ns = FIRST_NAP_NS;
		set_timer(retiring);
	}
	pthread_mutex_unlock(&table->lock);
	return ticket;
}

int rscope_poll_retiring(struct rscope_pointer_table *table, int timeout_ms, unsigned int flags,
			 uint64_t *retired)
{
	struct rscope_retiring *retiring = &table->retiring;
	const struct rscope_table_offer *slowest = NULL, *offer;
	__u64 now_ns = rscope_clock(CLOCK_MONOTONIC), passed;
	int err = check_flags(flags);
	bool late, disconnect;

	pthread_mutex_lock(&table->lock);
	advance_all(&(struct grace){ table, NULL, retiring->wanted }, false, &slowest);
	passed = retiring->wanted;
	LIST_FOREACH(offer, &table->offers, link)
		passed = rscope_min(passed, offer->passed);
	retiring->nap_ns = rscope_min(2 * retiring->nap_ns, LONGEST_NAP_NS);
	if (passed > retiring->retired) {
		retiring->retired = passed;
		retiring->since_ns = now_ns;
		retiring->nap_ns = FIRST_NAP_NS;
	}
	late = !err && timeout_ms >= 0 && retiring->retired < retiring->wanted &&
	       rscope_elapsed(retiring->since_ns, now_ns) >= timeout_ms * RSCOPE_MS;
	disconnect = late && flags & RSCOPE_RETIRE_DISCONNECT;
	/* Only those that hold up the oldest ticket, since the others may have only just begun. */
	if (late && advance_all(&(struct grace){ table, NULL, retiring->retired + 1 }, disconnect,
				&slowest) == LATE)
		err = time_out(slowest, disconnect);
	set_timer(retiring);
	*retired = retiring->retired;
	pthread_mutex_unlock(&table->lock);
	return err;
}

struct ibv_qp *rscope_next_disconnected(struct rscope_pointer_table *table)
{
	struct rscope_table_offer *offer;
	struct ibv_qp *qp = NULL;

	pthread_mutex_lock(&table->lock);
	LIST_FOREACH(offer, &table->offers, link) {
		if (offer->disconnection.reset_ns && offer->was_reset &&
		    !offer->disconnection.reported) {
			offer->disconnection.reported = true;
			qp = offer->qp.verbs;
			break;
		}
	}
	pthread_mutex_unlock(&table->lock);
	return qp;
}
