// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The control programs' own time for a packet, on this host's kernel, as lines of NAME NANOSECONDS.
 * The kernel times each run by itself, since a program that rewrites a packet cannot be repeated on
 * it. PSNs advance, and the cases take turns.
 */
#include <bpf/bpf.h>
#include <endian.h>
#include <err.h>
#include <stdio.h>
#include <sys/mman.h>

#include "../unit/frame.h"
#include "control/indirect/offers.h"
#include "source/live/kernel.h"
#include "util/clock.h"

#define ROUNDS 20000
#define QPN 17
#define RETH_AT (14 + 20 + 8 + 12)

static struct rscope_programs *programs;
static struct frame frame;

/* The clock's steps are coarse beside these times, so it takes the mean of the faster half. */
static uint32_t times[5][ROUNDS];

static int ascending(const void *a, const void *b)
{
	return rscope_compare(*(const uint32_t *)a, *(const uint32_t *)b);
}

static double typical(uint32_t *samples)
{
	const int counted = ROUNDS / 2;
	double sum = 0;

	qsort(samples, ROUNDS, sizeof(*samples), ascending);
	for (int i = 0; i < counted; i++)
		sum += samples[i];
	return sum / counted;
}

static uint32_t run(int program)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = frame_bytes(&frame),
		    .data_size_in = frame.length);

	if (bpf_prog_test_run_opts(program, &options))
		err(1, "cannot run the program");
	return options.duration;
}

static void build_write(uint32_t psn, uint32_t rkey)
{
	const struct rscope_reth reth = { 0, htobe32(rkey), htobe32(1024) };

	build_roce(&frame, &(struct roce){ .ip = { "192.0.2.1", "192.0.2.2" },
					   .opcode = WRITE_ONLY,
					   .qpn = QPN,
					   .psn = psn,
					   .payload_bytes = 1024 });
	memcpy(frame_bytes(&frame) + RETH_AT, &reth, sizeof(reth));
}

static void build_ack(uint32_t psn)
{
	build_roce(&frame, &(struct roce){ .ip = { "192.0.2.2", "192.0.2.1" },
					   .opcode = ACKNOWLEDGE,
					   .syndrome = ACK,
					   .qpn = QPN,
					   .psn = psn });
}

/* Returns the table's words. */
static __u64 *offer(void)
{
	const struct rscope_resolver resolver = {
		.table = 1, .slots = 1, .tag = RSCOPE_TAG_PREFIX, .offset_bits = 32, .rkey = 1
	};
	struct rscope_offers offers = { .links = &(struct rscope_links){ .programs = programs } };
	struct rscope_key key = { .id = QPN }, answers;
	struct rscope_error error;
	int table = rscope_offers_make_table(&offers, &(struct rscope_offer_request){ .slots = 1 },
					     &error);
	__u64 *words = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, table, 0);

	rscope_addr_set_ipv4(&key.src, htobe32(0xc0000201));
	rscope_addr_set_ipv4(&key.dst, htobe32(0xc0000202));
	answers = rscope_key_reversed(&key, QPN);
	if (words == MAP_FAILED ||
	    bpf_map_update_elem(programs->pointer_tables, &resolver.table, &table, 0) ||
	    bpf_map_update_elem(programs->resolvers, &key, &resolver, 0) ||
	    bpf_map_update_elem(programs->responders, &answers,
				&(struct rscope_responders){ { QPN } }, 0))
		err(1, "cannot offer a table");
	words[0] = rscope_pack_pointer(4096, 4096, resolver.offset_bits);
	return words;
}

int main(void)
{
	static const char *const names[] = { "idle", "resolve", "ack", "plain", "observe" };
	struct rscope_kernel *observer;
	struct rscope_error error;
	__u64 *words;

	if (rscope_programs_load(-1, false, &programs, &error) ||
	    rscope_kernel_load(&(struct rscope_engine_options){ .max_flows = 256 }, 0, &observer,
			       &error))
		errx(1, "%s", error.text);
	words = offer();
	rscope_kernel_set_observing(observer, true);
	for (uint32_t round = 0; round < ROUNDS; round++) {
		rscope_programs_renew(programs, rscope_clock(CLOCK_MONOTONIC));
		build_write(round, RSCOPE_TAG_PREFIX);
		programs->indirect->resolvers = 0;
		times[0][round] = run(programs->ingress);
		programs->indirect->resolvers = 1;
		times[1][round] = run(programs->ingress);
		build_ack(round);
		times[2][round] = run(programs->egress);
		build_write(round, 1);
		times[3][round] = run(programs->ingress);
		times[4][round] =
			run(rscope_kernel_program_fd(observer, RSCOPE_PROGRAM_TC_INGRESS));
	}
	if (programs->indirect->resolved != ROUNDS ||
	    words[rscope_offer_word(1, 0, RSCOPE_BEGUN)] !=
		    words[rscope_offer_word(1, 0, RSCOPE_LANDED)])
		errx(1, "the programs did not do their work");
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(names); i++)
		printf("%s %.1f\n", names[i], typical(times[i]));
	return 0;
}
