// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Resolving, the marks that retiring waits for, and the ICRC patch. */
#include <endian.h>
#include <zlib.h>

#include "datapath/indirect/resolve.h"
#include "datapath/wire/icrc.h"
#include "random.h"
#include "rig.h"

#define MTU 1024

static void a_patched_icrc_is_zlibs_at_every_length(void **state)
{
	static struct rscope_icrc_tables tables;
	static uint32_t words[3 + RSCOPE_ICRC_REACH_WORDS];
	uint64_t random = 1;

	rscope_icrc_prepare(&tables);
	for (size_t after = 0; after < RSCOPE_ICRC_REACH_WORDS; after++) {
		size_t bytes = (3 + after) * sizeof(*words);
		uint32_t icrc, crc = 0;

		words[2 + after] = random_next(&random);
		icrc = htole32(crc32(0, (const Bytef *)words, bytes));
		for (int i = 0; i < 3; i++) {
			uint32_t difference = random_next(&random);

			words[i] ^= difference;
			crc = rscope_icrc_feed(&tables, crc, difference);
		}
		icrc ^= rscope_icrc_patch(&tables, crc, after);
		assert_int_equal(le32toh(icrc), crc32(0, (const Bytef *)words, bytes));
	}
}

static bool resolves(uint64_t pointer, uint32_t offset, uint32_t length, uint64_t *address)
{
	const struct rscope_resolver resolver = { .offset_bits = 20, .rkey = 77, .base = 1 << 30 };
	struct rscope_reth reth = { htobe64(5ULL << 32 | offset), htobe32(RSCOPE_TAG_PREFIX),
				    htobe32(length) };
	bool resolved = rscope_resolve(&resolver, pointer, &reth);

	assert_int_equal(be32toh(reth.rkey), resolved ? 77 : RSCOPE_TAG_PREFIX);
	*address = be64toh(reth.address);
	return resolved;
}

static void only_a_write_inside_the_buffer_is_resolved(void **state)
{
	const uint64_t pointer = rscope_pack_pointer(4096, 100, 20);
	uint64_t address;

	assert_true(resolves(pointer, 99, 1, &address));
	assert_int_equal(address, (1 << 30) + 4096 + 99);
	assert_true(resolves(pointer, 0, 100, &address));
	assert_false(resolves(pointer, 1, 100, &address));
	assert_false(resolves(pointer, 100, 0, &address));
	assert_false(resolves(pointer, UINT32_MAX, 2, &address));
	assert_false(resolves(pointer, 2, UINT32_MAX, &address));
	assert_false(resolves(0, 0, 1, &address));
}

/* A responder behind the program. Writes are of PACKETS packets, and a buffer is a number. */
#define PACKETS 3
#define QUEUE 8

static struct {
	struct rscope_resolver resolver;
	__u64 begun;
	__u64 landed;
	bool hooked;
	uint32_t first;
	uint64_t expected;
	uint32_t pointer;
	uint32_t retired; /* buffers below this */
	uint32_t writing_to;
	size_t queued;
	struct {
		uint64_t position;
		uint32_t buffer; /* 0 if it was not resolved */
	} queue[QUEUE];
} server;

static void arrive(uint64_t position)
{
	struct rscope_packet packet = { .payload_bytes = MTU,
					.roce.psn = (server.first + position) & RSCOPE_24_BITS };

	if (server.queued == QUEUE)
		return;
	if (server.hooked && position % PACKETS == 0)
		rscope_note_write(&server.resolver, &server.begun, &server.landed, &packet,
				  PACKETS * MTU - 1);
	server.queue[server.queued].position = position;
	server.queue[server.queued++].buffer = server.hooked ? server.pointer : 0;
}

static void reply(uint64_t position, uint8_t syndrome)
{
	struct rscope_packet packet = { .roce = { .psn = (server.first + position) & RSCOPE_24_BITS,
						  .syndrome = syndrome } };

	if (server.hooked)
		rscope_note_answer(&server.resolver, &server.begun, &server.landed, &packet);
}

static void execute(void)
{
	uint64_t position = server.queue[0].position;
	uint32_t buffer = server.queue[0].buffer;

	memmove(server.queue, server.queue + 1, --server.queued * sizeof(*server.queue));
	if (position > server.expected) {
		reply(server.expected, NAK_SEQUENCE);
	} else if (position < server.expected) {
		reply(server.expected - 1, ACK);
	} else if (position % PACKETS || buffer) {
		server.writing_to = position % PACKETS ? server.writing_to : buffer;
		assert_true(server.writing_to >= server.retired);
		if (++server.expected % PACKETS == 0)
			reply(position, ACK);
	}
}

/* Packets are lost, repeated and reordered, and the agent comes and goes. */
static void no_write_lands_in_a_retired_buffer(void **state)
{
	uint64_t retirements = 0;

	for (uint64_t seed = 1; seed <= 500; seed++) {
		uint64_t random = seed, mark = 0;

		server = (__typeof__(server)){ .hooked = true, .pointer = 1, .retired = 1 };
		server.first = RSCOPE_24_BITS - random_between(&random, 0, 300);
		for (int step = 0; step < 3000; step++) {
			if (random_chance(&random, 55))
				arrive(rscope_elapsed(2, server.expected +
								 random_between(&random, 0, 6)));
			else if (server.queued)
				execute();
			if (random_chance(&random, server.hooked ? 1 : 20)) {
				server.hooked = !server.hooked;
				server.resolver.in_step = false;
			}
			/* Other traffic, unseen, takes the QP anywhere. */
			if (!server.hooked && !server.queued && server.expected % PACKETS == 0)
				server.expected += PACKETS * random_between(&random, 0, 1 << 23);
			if (server.landed >= mark) {
				server.retired = server.pointer++;
				retirements += mark != server.begun;
				mark = server.begun;
			}
		}
	}
	assert_true(retirements > 5000);
}

static void a_fatal_nak_ends_all_waiting(void **state)
{
	server = (__typeof__(server)){ .hooked = true };
	arrive(0);
	reply(1, ACK);
	assert_int_equal(server.begun - server.landed, 1);
	reply(2, NAK_REMOTE_ACCESS);
	arrive(3);
	reply(1, ACK);
	assert_int_equal(server.landed, RSCOPE_ALL_LANDED);
}

static void a_resend_lands_where_its_record_says(void **state)
{
	struct rscope_record_view view = {
		.done = 10, .claimed = 8, .mark = 8, .ns = 1, .previous_mark = 11, .previous_ns = 5
	};

	assert_int_equal(rscope_fate_of(&view, 10), RSCOPE_RECORD_NEEDLESS);
	assert_int_equal(rscope_fate_of(&view, 12), RSCOPE_RECORD_AFRESH);
	view.mark = 12;
	view.ns = 6;
	assert_int_equal(rscope_fate_of(&view, 12), RSCOPE_RECORD_STANDS);
	/* The owner has not read that record, so the write that comes round to it must wait. */
	assert_int_equal(rscope_fate_of(&view, 40), RSCOPE_RECORD_OCCUPIED);
	/* The write before it was lost and came later, and may have got a newer pointer. */
	view.previous_ns = 7;
	assert_int_equal(rscope_fate_of(&view, 12), RSCOPE_RECORD_AFRESH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_patched_icrc_is_zlibs_at_every_length),
		cmocka_unit_test(only_a_write_inside_the_buffer_is_resolved),
		cmocka_unit_test(no_write_lands_in_a_retired_buffer),
		cmocka_unit_test(a_fatal_nak_ends_all_waiting),
		cmocka_unit_test(a_resend_lands_where_its_record_says),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
