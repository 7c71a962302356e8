// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/indirect/keepalive.h"

#include "util/clock.h"
#include "util/thread.h"
#include "verbs/indirect/writer.h"
#include "verbs/last_error.h"

/* Time is counted in ticks, so that a process which was stopped does not blame its server. */
#define TICK_NS (250 * RSCOPE_MS)
#define TICKS_TO_PROBE 2
#define LEAST_PATIENCE_NS (5 * RSCOPE_SECOND)

#define SOFT_ROCE_VENDOR 0xffffff
#define MOST_RETRIES 7
#define ACK_TIMEOUT_UNIT_NS 4096ULL

/* The server's byte is 0, so a READ that has been answered shows without a poll of the CQ. */
#define UNANSWERED 1

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* taken before a writer's */
static LIST_HEAD(, rscope_writer) writers;
static bool is_ticking;

static enum ibv_wr_opcode probe_opcode(const struct rscope_writer *writer)
{
	unsigned int access = writer->keepalive.target.access;

	if (access & IBV_ACCESS_REMOTE_READ && writer->qp.attr.max_rd_atomic)
		return IBV_WR_RDMA_READ;
	return access & IBV_ACCESS_REMOTE_WRITE ? IBV_WR_RDMA_WRITE : IBV_WR_SEND_WITH_IMM;
}

static void probe(struct rscope_writer *writer)
{
	struct rscope_keepalive *keepalive = &writer->keepalive;
	struct ibv_sge byte = { (uintptr_t)keepalive->byte->addr, 1, keepalive->byte->lkey };
	struct ibv_send_wr wr = {
		.sg_list = &byte,
		.opcode = probe_opcode(writer),
		.imm_data = keepalive->target.immediate,
		.wr.rdma = { keepalive->target.address, keepalive->target.rkey },
	};

	wr.num_sge = wr.opcode != IBV_WR_SEND_WITH_IMM;
	*(char *)keepalive->byte->addr = UNANSWERED;
	keepalive->probing = !rscope_writer_send(writer, &wr, RSCOPE_PROBE, 0);
	keepalive->quiet_ticks = 0;
}

static bool is_overdue(const struct rscope_keepalive *keepalive)
{
	return keepalive->patience_ticks && keepalive->quiet_ticks > keepalive->patience_ticks &&
	       __atomic_load_n((char *)keepalive->byte->addr, __ATOMIC_RELAXED) == UNANSWERED;
}

static void tick(struct rscope_writer *writer)
{
	struct rscope_keepalive *keepalive = &writer->keepalive;

	if (writer->failed || writer->head == writer->tail)
		return;
	keepalive->quiet_ticks++;
	if (keepalive->probing && is_overdue(keepalive))
		rscope_fail_writer(writer, IBV_WC_RETRY_EXC_ERR);
	else if (!keepalive->probing && keepalive->quiet_ticks >= TICKS_TO_PROBE &&
		 writer->sending < writer->qp.cap.max_send_wr)
		probe(writer);
}

static void *keep_ticking(void *unused)
{
	struct timespec nap = rscope_timespec(TICK_NS);
	struct rscope_writer *writer;
	bool goes_on;

	do {
		nanosleep(&nap, NULL);
		pthread_mutex_lock(&lock);
		LIST_FOREACH(writer, &writers, keepalive.link) {
			pthread_mutex_lock(&writer->lock);
			tick(writer);
			pthread_mutex_unlock(&writer->lock);
		}
		goes_on = is_ticking = !LIST_EMPTY(&writers);
		pthread_mutex_unlock(&lock);
	} while (goes_on);
	return NULL;
}

/* A child has no thread, and must not post on its parent's QPs. */
static void forget_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	LIST_INIT(&writers);
	is_ticking = false;
}

static __attribute__((constructor)) void prepare_for_forks(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static int start_ticking(void)
{
	pthread_t thread;
	int err = rscope_start_thread(&thread, keep_ticking, NULL);

	if (err) {
		errno = err;
		return rscope_lack("a thread");
	}
	pthread_detach(thread);
	is_ticking = true;
	return 0;
}

/* Soft-RoCE takes a retry count of 7 to mean for ever, so there the tries are counted here. */
static __u32 patience_ticks(const struct rscope_writer *writer)
{
	const struct rscope_qp *qp = &writer->qp;
	__u64 tries_ns = (MOST_RETRIES + 1) * ACK_TIMEOUT_UNIT_NS << qp->attr.timeout;
	struct ibv_device_attr device;

	if (qp->attr.retry_cnt != MOST_RETRIES || probe_opcode(writer) != IBV_WR_RDMA_READ ||
	    ibv_query_device(qp->verbs->context, &device) || device.vendor_id != SOFT_ROCE_VENDOR)
		return 0;
	return rscope_max(tries_ns, LEAST_PATIENCE_NS) / TICK_NS;
}

int rscope_start_keepalive(struct rscope_writer *writer, const struct rscope_probe_target *target)
{
	struct rscope_keepalive *keepalive = &writer->keepalive;
	struct ibv_mr *byte;
	int err = rscope_make_region(&writer->qp, 1, 0, &byte);

	if (err)
		return err;
	keepalive->target = *target;
	keepalive->patience_ticks = patience_ticks(writer);
	pthread_mutex_lock(&lock);
	err = is_ticking ? 0 : start_ticking();
	if (!err) {
		keepalive->byte = byte;
		LIST_INSERT_HEAD(&writers, writer, keepalive.link);
	}
	pthread_mutex_unlock(&lock);
	if (err)
		rscope_free_region(byte);
	return err;
}

void rscope_stop_keepalive(struct rscope_writer *writer)
{
	if (!writer->keepalive.byte)
		return;
	pthread_mutex_lock(&lock);
	LIST_REMOVE(writer, keepalive.link);
	pthread_mutex_unlock(&lock);
	rscope_free_region(writer->keepalive.byte);
}
