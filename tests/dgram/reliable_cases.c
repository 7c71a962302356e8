// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Two reliable endpoints, with a relay between them that loses, repeats, delays and damages. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cases.h"
#include "dgram/reliable/parts.h"
#include "util/clock.h"

#define PATIENCE_NS (60 * RSCOPE_SECOND)
#define UNEXPECTED_BYTES (256 << 10)
#define LARGE (300 << 10)
#define must(call) assert_int_equal(call, 0)

struct receive {
	struct rdm_receive posted;
	struct rdm_envelope envelope;
	int error;
	bool done;
};

static struct side {
	struct rdm_owner owner;
	struct rdm_attr attr;
	struct rdm_endpoint *endpoint;
	struct rdm_peer *peer;
	int relay; /* what this side takes for the other's socket */
	int sent;
	int send_error;
	int lost_error;
	bool stranded;
} sides[2], *const a = &sides[0], *const b = &sides[1];

/* Percentages. */
static struct {
	int lost, repeated, delayed, damaged;
} faults;
static int dropped;
static unsigned int seed;
static uint8_t bytes[2 * LARGE];

static void sent(struct rdm_owner *owner, void *cookie, int error)
{
	struct side *side = (void *)owner;

	side->sent++;
	side->send_error = error ?: side->send_error;
}

static void received(struct rdm_owner *owner, struct rdm_receive *posted,
		     const struct rdm_envelope *envelope, const union rscope_dgram_address *source,
		     int error)
{
	struct receive *receive = (void *)posted;

	assert_false(receive->done);
	receive->envelope = *envelope;
	receive->error = error;
	receive->done = true;
}

static void lost_peer(struct rdm_owner *owner, const union rscope_dgram_address *peer, int error,
		      bool stranded)
{
	struct side *side = (void *)owner;

	side->lost_error = error;
	side->stranded = stranded;
}

static void open_side(struct side *side, uint64_t patience_ns)
{
	union rscope_dgram_address relay;

	side->owner = (struct rdm_owner){ sent, received, lost_peer };
	side->attr.patience_ns = patience_ns;
	side->attr.unexpected_bytes = UNEXPECTED_BYTES;
	must(rdm_open(&side->attr, &side->owner, &side->endpoint));
	must(getsockname(side->relay, &relay.any, &(socklen_t){ sizeof(relay) }));
	must(rdm_find_peer(side->endpoint, &relay, &side->peer));
	side->peer->route.largest_datagram = 1472;
}

/* As if its process had been killed. */
static void kill_side(struct side *side)
{
	rdm_forget(side->peer, 0);
	rdm_close(side->endpoint);
}

static int set_up(void **state)
{
	const struct sockaddr_in loopback = { .sin_family = AF_INET,
					      .sin_addr = { htonl(INADDR_LOOPBACK) } };

	memset(&faults, 0, sizeof(faults));
	dropped = 0;
	seed = 1;
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = rand_r(&seed);
	for (struct side *side = sides; side < sides + 2; side++) {
		*side = (struct side){ .attr.address.ipv4 = loopback,
				       .relay = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0) };
		must(bind(side->relay, (const void *)&loopback, sizeof(loopback)));
		must(setsockopt(side->relay, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ 16 << 20 },
				sizeof(int)));
		open_side(side, PATIENCE_NS);
	}
	return 0;
}

static int tear_down(void **state)
{
	for (struct side *side = sides; side < sides + 2; side++) {
		kill_side(side);
		close(side->relay);
	}
	return 0;
}

static bool happens(int percent)
{
	return rand_r(&seed) % 100 < percent;
}

static void pass_on(const struct side *to, const uint8_t *datagram, size_t length)
{
	sendto(to->relay, datagram, length, 0, &to->attr.address.any, sizeof(to->attr.address));
}

static void relay(const struct side *from, const struct side *to)
{
	uint8_t datagram[2048], late[sizeof(datagram)];
	ssize_t length, late_length = 0;

	while ((length = recv(from->relay, datagram, sizeof(datagram), 0)) > 0) {
		if (happens(faults.damaged))
			datagram[rand_r(&seed) % length] ^= 1 << rand_r(&seed) % 8;
		if (happens(faults.lost)) {
			dropped += rscope_reliable_has_dsn(
				((struct rscope_reliable_preamble *)datagram)->kind);
		} else if (!late_length && happens(faults.delayed)) {
			memcpy(late, datagram, late_length = length);
		} else {
			for (int copies = 1 + happens(faults.repeated); copies; copies--)
				pass_on(to, datagram, length);
		}
	}
	if (late_length)
		pass_on(to, late, late_length);
}

static void turn(void)
{
	relay(a, b);
	rdm_progress(b->endpoint);
	relay(b, a);
	rdm_progress(a->endpoint);
}

#define until(condition)                                                                          \
	for (uint64_t end_ns = rscope_clock(CLOCK_MONOTONIC) + PATIENCE_NS; !(condition); turn()) \
	assert_true(rscope_clock(CLOCK_MONOTONIC) < end_ns)

static bool is_settled(const struct side *side)
{
	return side->peer->out.oldest == side->peer->out.next &&
	       TAILQ_EMPTY(&side->peer->out.messages);
}

/* A message's bytes start at its tag. */
static int try_send(struct side *side, uint64_t tag, size_t length, enum rdm_promise promise)
{
	return rdm_send(side->peer,
			&(struct rdm_send_request){
				.envelope = { tag, ~tag, length,
					      RSCOPE_RELIABLE_HAS_TAG | RSCOPE_RELIABLE_HAS_DATA },
				.bytes = bytes + tag,
				.promise = promise,
				.cookie = side });
}

static void post(struct side *side, struct receive *receive, struct rdm_peer *from, uint64_t tag,
		 uint64_t ignored_bits, size_t room)
{
	*receive = (struct receive){ .posted = { from, tag, ignored_bits, true,
						 malloc(room + !room), room } };
	rdm_post(side->endpoint, &receive->posted);
}

static void expect(struct receive *receive, uint64_t tag, size_t length)
{
	until(receive->done);
	must(receive->error);
	assert_int_equal(receive->envelope.tag, tag);
	assert_int_equal(receive->envelope.data, ~tag);
	assert_int_equal(receive->envelope.length, length);
	assert_memory_equal(receive->posted.buffer, bytes + tag,
			    rscope_min(length, receive->posted.room));
	free(receive->posted.buffer);
}

#define MESSAGES 150

/* Both ways at once. Half of the receives are there first, and any receive fits any message. */
static void exchange(void)
{
	static const size_t lengths[] = { 0,
					  1,
					  1408,
					  1409,
					  5000,
					  RDM_COPIED_BYTES + 1,
					  RDM_EAGER_BYTES,
					  RDM_EAGER_BYTES + 1,
					  LARGE };
	static struct receive receives[2][MESSAGES];
	size_t sizes[MESSAGES];

	for (int i = 0; i < MESSAGES; i++) {
		sizes[i] = lengths[rand_r(&seed) % RSCOPE_ARRAY_SIZE(lengths)];
		for (int side = 0; side < 2; side++) {
			if (i < MESSAGES / 2)
				post(&sides[side], &receives[side][i],
				     i % 2 ? sides[side].peer : NULL, 0, ~0ULL, sizes[i]);
			must(try_send(&sides[side], i, sizes[i], i % 3));
		}
		turn();
	}
	for (int i = 0; i < 2 * MESSAGES; i++) {
		if (i / 2 >= MESSAGES / 2)
			post(&sides[i % 2], &receives[i % 2][i / 2], NULL, 0, ~0ULL, sizes[i / 2]);
		expect(&receives[i % 2][i / 2], i / 2, sizes[i / 2]);
	}
	until(a->sent == MESSAGES && b->sent == MESSAGES);
	must(a->send_error | b->send_error | a->lost_error | b->lost_error);
}

static uint64_t resends(void)
{
	return rdm_counts(a->endpoint)->resent + rdm_counts(b->endpoint)->resent;
}

static void a_clean_path_needs_no_resend(void **state)
{
	exchange();
	assert_int_equal(resends(), 0);
}

static void just_what_was_lost_is_resent(void **state)
{
	faults.lost = 5;
	exchange();
	until(is_settled(a) && is_settled(b));
	assert_true(dropped > 100);
	assert_int_equal(resends(), dropped);
	assert_true(a->peer->path.slow_start_end < 128 << 10);
}

static void messages_come_whole_once_and_in_order_over_a_bad_path(void **state)
{
	faults.lost = faults.repeated = faults.delayed = 8;
	faults.damaged = 2;
	exchange();
	assert_true(rdm_counts(b->endpoint)->duplicates && rdm_counts(b->endpoint)->refused);
}

static void numbers_wrap(void **state)
{
	for (struct side *side = sides; side < sides + 2; side++)
		side->peer->out.oldest = side->peer->out.next = side->peer->in.expected =
			side->peer->in.end = -500U;
	faults.lost = faults.delayed = 3;
	exchange();
}

static void a_slow_peer_is_probed_and_sent_nothing_twice(void **state)
{
	struct receive receive;

	must(try_send(a, 1, RDM_EAGER_BYTES, RDM_ACKNOWLEDGED));
	while (rdm_counts(a->endpoint)->probes < 3)
		rdm_progress(a->endpoint);
	assert_int_equal(a->sent, 0);
	until(a->sent);
	post(b, &receive, NULL, 1, 0, RDM_EAGER_BYTES);
	expect(&receive, 1, RDM_EAGER_BYTES);
	assert_int_equal(resends(), 0);
}

static void a_short_receive_gets_the_start(void **state)
{
	static const size_t lengths[] = { 100, 5000, LARGE }, rooms[] = { 0, 99 };
	struct receive receive;

	for (int i = 0; i < 12; i++) {
		if (i % 2)
			post(b, &receive, NULL, 7, 0, rooms[i / 6]);
		must(try_send(a, 7, lengths[i / 2 % 3], RDM_BUFFER_FREE));
		until(is_settled(a));
		if (!(i % 2))
			post(b, &receive, NULL, 7, 0, rooms[i / 6]);
		expect(&receive, 7, lengths[i / 2 % 3]);
	}
	until(a->sent == 12);
	must(a->send_error);
}

static void tags_choose_and_a_claim_or_a_cancel_is_passed_over(void **state)
{
	struct rdm_receive any = { .has_tag = true, .ignored_bits = ~0ULL };
	struct receive cancelled, second, third, claimed;
	struct rdm_inbound *inbound;

	post(b, &cancelled, NULL, 2, 0, 10);
	assert_true(rdm_cancel(b->endpoint, &cancelled.posted));
	post(b, &second, b->peer, 2, 0, 10);
	for (int tag = 1; tag <= 3; tag++)
		must(try_send(a, tag, tag == 1 ? LARGE : 10, RDM_BUFFER_FREE));
	expect(&second, 2, 10);
	assert_false(cancelled.done || rdm_cancel(b->endpoint, &second.posted));
	assert_null(rdm_peek(b->endpoint, &(struct rdm_receive){ .ignored_bits = ~0ULL }));
	inbound = rdm_peek(b->endpoint, &any);
	assert_int_equal(rdm_envelope_of(inbound)->length, LARGE);
	rdm_claim(inbound);
	post(b, &third, NULL, 0, ~0ULL, 10);
	expect(&third, 3, 10);
	claimed = (struct receive){ .posted = { .buffer = malloc(LARGE), .room = LARGE } };
	rdm_take(inbound, &claimed.posted);
	expect(&claimed, 1, LARGE);
	free(cancelled.posted.buffer);
}

static void a_matched_send_waits_for_its_receive(void **state)
{
	struct receive receive;

	must(try_send(a, 1, 10, RDM_MATCHED));
	until(is_settled(a));
	assert_int_equal(a->sent, 0);
	post(b, &receive, NULL, 1, 0, 10);
	expect(&receive, 1, 10);
	until(a->sent);
}

static void a_receiver_that_takes_nothing_holds_its_sender_back(void **state)
{
	const struct rdm_send_request request = { .envelope = { 0, ~0ULL, 8192,
								RSCOPE_RELIABLE_HAS_TAG },
						  .bytes = bytes,
						  .must_copy = true };
	struct receive receive;
	int accepted = 0, err;

	while (!(err = rdm_send(a->peer, &request))) {
		assert_true(++accepted < 1000);
		until(is_settled(a));
	}
	assert_int_equal(err, EAGAIN);
	assert_true(b->endpoint->unexpected_bytes < 2ULL * UNEXPECTED_BYTES);
	while (accepted--) {
		post(b, &receive, NULL, 0, 0, 8192);
		expect(&receive, 0, 8192);
	}
	until(!a->peer->out.copied_bytes);
	assert_false(a->peer->out.is_crowded);
}

static void a_silent_peer_is_given_up_and_nothing_is_left_waiting(void **state)
{
	struct receive receive;

	post(b, &receive, NULL, 1, 0, LARGE);
	must(try_send(a, 1, LARGE, RDM_BUFFER_FREE));
	until(!TAILQ_EMPTY(&b->peer->in.transfers));
	a->endpoint->attr.patience_ns = b->endpoint->attr.patience_ns = 100 * RSCOPE_MS;
	faults.lost = 100;
	must(try_send(a, 2, 10, RDM_BUFFER_FREE));
	until(a->lost_error && receive.done);
	assert_true(a->stranded && a->send_error == ETIMEDOUT && receive.error == ETIMEDOUT);
	assert_int_equal(try_send(a, 2, 10, RDM_BUFFER_FREE), EHOSTUNREACH);
	free(receive.posted.buffer);
}

static void a_peer_that_starts_afresh_gets_nothing_of_the_old_stream(void **state)
{
	struct receive receive;

	must(try_send(a, 1, 10, RDM_ACKNOWLEDGED));
	until(a->sent);
	kill_side(b);
	open_side(b, PATIENCE_NS);
	post(b, &receive, NULL, 0, ~0ULL, 10);
	must(try_send(a, 2, 10, RDM_ACKNOWLEDGED));
	until(a->sent == 2);
	assert_int_equal(a->send_error, ECONNRESET);
	must(try_send(a, 3, 10, RDM_BUFFER_FREE));
	expect(&receive, 3, 10);

	kill_side(b);
	open_side(b, PATIENCE_NS);
	post(a, &receive, a->peer, 4, 0, 10);
	must(try_send(b, 4, 10, RDM_BUFFER_FREE));
	expect(&receive, 4, 10);
}

static void a_closed_port_ends_the_wait_at_once(void **state)
{
	must(try_send(a, 1, 10, RDM_ACKNOWLEDGED));
	until(a->sent);
	close(a->relay);
	a->relay = -1;
	must(try_send(a, 2, 10, RDM_ACKNOWLEDGED));
	until(a->sent == 2);
	assert_int_equal(a->send_error, ECONNREFUSED);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int reliable_cases(void)
{
	const struct CMUnitTest cases[] = {
		CASE(a_clean_path_needs_no_resend),
		CASE(just_what_was_lost_is_resent),
		CASE(messages_come_whole_once_and_in_order_over_a_bad_path),
		CASE(numbers_wrap),
		CASE(a_slow_peer_is_probed_and_sent_nothing_twice),
		CASE(a_short_receive_gets_the_start),
		CASE(tags_choose_and_a_claim_or_a_cancel_is_passed_over),
		CASE(a_matched_send_waits_for_its_receive),
		CASE(a_receiver_that_takes_nothing_holds_its_sender_back),
		CASE(a_silent_peer_is_given_up_and_nothing_is_left_waiting),
		CASE(a_peer_that_starts_afresh_gets_nothing_of_the_old_stream),
		CASE(a_closed_port_ends_the_wait_at_once),
	};

	return cmocka_run_group_tests(cases, NULL, NULL);
}
