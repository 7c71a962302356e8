// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The writer's steps. */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "peer.h"
#include "util/pattern.h"

static struct ibv_send_wr request_for(const struct write *write, uint64_t source,
				      struct ibv_sge *sge)
{
	rscope_pattern_fill(at(source), write->length, write->seed);
	*sge = (struct ibv_sge){ (uintptr_t)at(source), write->length, region->lkey };
	return (struct ibv_send_wr){
		.wr_id = write->seed,
		.sg_list = sge,
		.num_sge = 1,
		.opcode = write->immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(write->seed),
	};
}

int post_write(struct link *link, const struct write *write, uint64_t source)
{
	struct ibv_sge sge;
	struct ibv_send_wr wr = request_for(write, source, &sge);

	return rscope_post_indirect(link->writer, &wr, write->slot, write->offset);
}

bool poll_write(struct ibv_wc *wc)
{
	while (rc_poll(&device, wc, 1)) {
		struct link *link = link_of(wc);

		if (link && !(link->writer && rscope_writer_takes(link->writer, wc)))
			return true;
	}
	return false;
}

static void answer_completion(uint64_t patience_ns)
{
	uint64_t deadline_ns = now_ns() + patience_ns;
	struct ibv_wc wc;

	while (!poll_write(&wc)) {
		if (now_ns() > deadline_ns) {
			answer("none");
			return;
		}
		rc_wait(&device, NULL, deadline_ns);
	}
	answer("%s", ibv_wc_status_str(wc.status));
}

/* LINK MTU */
static void connect_link(const uint64_t *numbers)
{
	answer("%u", open_link(numbers));
}

/* LINK */
static void close_link(const uint64_t *numbers)
{
	struct link *link = &links[numbers[0]];
	int err = ibv_modify_qp(link->rc.qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
				IBV_QP_STATE);
	struct ibv_wc flushed;

	while (poll_write(&flushed))
		;
	if (!err && link->writer)
		err = rscope_close_writer(link->writer);
	answer_errno(err ?: ibv_destroy_qp(link->rc.qp));
	*link = (struct link){ 0 };
}

/* LINK DEPTH DESCRIPTION... */
static void open_writer(const uint64_t *numbers)
{
	struct link *link = &links[numbers[0]];
	union description description;

	memcpy(description.words, numbers + 2, sizeof(description));
	link->writer = rscope_open_writer(link->rc.qp, &description.whole, numbers[1]);
	if (link->writer)
		answer("%s", rscope_indirect_method_str(rscope_writer_method(link->writer)));
	else
		answer_errno(errno);
}

static int post_numbers(const uint64_t *numbers)
{
	struct write write = { numbers[1], numbers[2], numbers[3], numbers[4], numbers[5] };

	return post_write(&links[numbers[0]], &write, 0);
}

/* LINK SLOT OFFSET LENGTH SEED IMMEDIATE */
static void post(const uint64_t *numbers)
{
	answer_errno(post_numbers(numbers));
}

/* MILLISECONDS. Answers the next completion's status, or "none". */
static void reap(const uint64_t *numbers)
{
	answer_completion(numbers[0] * RSCOPE_MS);
}

/* As post, and then reap. */
static void write_once(const uint64_t *numbers)
{
	int err = post_numbers(numbers);

	if (err)
		answer_errno(err);
	else
		answer_completion(PATIENCE_NS);
}

/* LINK */
static void pause_writer(const uint64_t *numbers)
{
	answer_errno(rscope_pause_writer(links[numbers[0]].writer));
}

/* LINK SLOT OFFSET. Answers the rkey and the address. */
static void address(const uint64_t *numbers)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE };
	int err = rscope_address_indirect(links[numbers[0]].writer, &wr, numbers[1], numbers[2]);

	if (err)
		answer_errno(err);
	else
		answer("%u %" PRIu64, wr.wr.rdma.rkey, wr.wr.rdma.remote_addr);
}

/* LINK RKEY ADDRESS LENGTH SEED. A WRITE that the library has not checked. */
static void write_raw(const uint64_t *numbers)
{
	struct write write = { .length = numbers[3], .seed = numbers[4] };
	struct ibv_sge sge;
	struct ibv_send_wr *bad, wr = request_for(&write, 0, &sge);

	wr.wr.rdma.rkey = numbers[1];
	wr.wr.rdma.remote_addr = numbers[2];
	rc_check(ibv_post_send(links[numbers[0]].rc.qp, &wr, &bad), "post a WRITE");
	answer_completion(PATIENCE_NS);
}

const struct step writer_steps[] = {
	{ "connect", connect_link },  { "close", close_link },
	{ "open", open_writer },      { "post", post },
	{ "receive", post_receives }, { "reap", reap },
	{ "write", write_once },      { "pause", pause_writer },
	{ "address", address },	      { "raw", write_raw },
	{ "stream", stream },	      { 0 },
};
