// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A go-back-N sender, one or two replicators, and responders that behave as Soft-RoCE's do, on a
 * network that loses, repeats and delays.
 */
#include "datapath/multicast/merge.h"
#include "random.h"
#include "rig.h"

#define PACKETS 48
#define MESSAGE 4 /* packets, of which the last asks for an ACK */
#define WINDOW 16
#define ROOM 8192
#define SEEDS 20000

/* Members are numbered from 0, and so is the first replicator's branch to each of its own. */
enum {
	SENDER = -1,
	UPPER = -2,
	LOWER = -3,
};

struct flight {
	int to;
	int branch; /* that a response comes back on; -1 for a request */
	uint32_t psn;
	uint32_t msn;
	uint8_t syndrome;
	bool probe;
};

static struct simulation {
	uint64_t random;
	uint32_t loss, repeats, delay, not_ready; /* per cent */
	int members;
	int direct; /* the rest are behind the second replicator, which is the first's next branch
		     */
	uint32_t base;
	uint32_t forbidden; /* the packet that is a READ; PACKETS for none */
	uint32_t live[2];
	uint32_t next, acked, transmissions;
	bool refused;
	struct {
		uint32_t has;
		bool naked;
		bool dead;
		bool evicted;
	} member[RSCOPE_MAX_MEMBERS];
	struct rscope_merge merges[2];
	size_t first, count;
} sim;

static struct flight flights[ROOM];

static void launch(struct flight flight)
{
	if (random_chance(&sim.random, sim.loss))
		return;
	for (int copies = 1 + random_chance(&sim.random, sim.repeats); copies; copies--)
		if (sim.count < ROOM)
			flights[(sim.first + sim.count++) % ROOM] = flight;
}

static struct flight land(void)
{
	size_t which = random_chance(&sim.random, sim.delay)
			       ? random_between(&sim.random, 0, sim.count - 1)
			       : 0;
	struct flight *place = &flights[(sim.first + which) % ROOM], flight = *place;

	*place = flights[sim.first++ % ROOM];
	sim.count--;
	return flight;
}

static uint32_t psn_of(uint32_t packet)
{
	return (sim.base + packet) & RSCOPE_24_BITS;
}

static int32_t packet_of(uint32_t psn)
{
	return rscope_psn_distance(psn, sim.base);
}

static void reply(int index, uint32_t packet, uint8_t syndrome)
{
	bool direct = index < sim.direct;

	launch((struct flight){ direct ? UPPER : LOWER, direct ? index : index - sim.direct,
				psn_of(packet), sim.member[index].has / MESSAGE, syndrome, false });
}

static void at_member(const struct flight *flight)
{
	__auto_type member = &sim.member[flight->to];
	int32_t ahead = packet_of(flight->psn) - (int32_t)member->has;

	if (member->dead)
		return;
	assert_true(ahead < 0 || !flight->probe);
	if (ahead < 0) {
		reply(flight->to, member->has - 1, ACK);
	} else if (ahead > 0) {
		if (!member->naked)
			reply(flight->to, member->has, NAK_SEQUENCE);
		member->naked = true;
	} else if (member->has % MESSAGE == 0 && random_chance(&sim.random, sim.not_ready)) {
		reply(flight->to, member->has, NAK_RNR);
	} else {
		assert_true(member->has < sim.forbidden);
		member->naked = false;
		if (++member->has % MESSAGE == 0)
			reply(flight->to, member->has - 1, ACK);
	}
}

static void copy_request(const struct flight *flight, int level)
{
	bool is_read = !flight->probe && packet_of(flight->psn) == (int32_t)sim.forbidden;
	struct rscope_merge *merge = &sim.merges[level];
	uint64_t position = rscope_merge_position(merge, flight->psn);
	struct rscope_fanout fanout = rscope_fan_out(merge, sim.live[level], flight->psn,
						     is_read ? NAK_INVALID_REQUEST : 0, 0);
	bool lacked = false, wasted = false;

	assert_int_equal(fanout.branches & ~sim.live[level], 0);
	for (int branch = 0; branch < RSCOPE_MAX_MEMBERS; branch++) {
		int to = level ? sim.direct + branch : branch < sim.direct ? branch : LOWER;

		if (!(fanout.branches >> branch & 1))
			continue;
		*(merge->branches[branch].expected > position ? &wasted : &lacked) = true;
		launch((struct flight){ to, -1, fanout.psn & RSCOPE_24_BITS,
					.probe = fanout.probe || flight->probe });
	}
	assert_false(lacked && wasted);
}

/* What matters most: the sender is never told of a packet that a member lacks. */
static void check_claim(const struct rscope_answer *answer)
{
	uint32_t claimed = packet_of(answer->psn) + rscope_is_ack(answer->syndrome);

	assert_in_range(answer->msn, 0, claimed / MESSAGE);
	for (int i = 0; i < sim.members; i++)
		assert_true(sim.member[i].evicted || sim.member[i].has >= claimed);
}

static void merge_response(const struct flight *flight, int level)
{
	struct rscope_answer answer = { flight->psn, flight->msn, flight->syndrome };

	if (!rscope_merge_answer(&sim.merges[level], sim.live[level], true, flight->branch,
				 &answer))
		return;
	if (!level)
		check_claim(&answer);
	launch((struct flight){ level ? UPPER : SENDER, sim.direct, answer.psn & RSCOPE_24_BITS,
				answer.msn, answer.syndrome, false });
}

static void at_sender(const struct flight *flight)
{
	uint32_t claimed = packet_of(flight->psn) + rscope_is_ack(flight->syndrome);

	if (claimed < sim.acked)
		return;
	sim.acked = claimed;
	sim.refused |= rscope_is_fatal_nak(flight->syndrome);
	if (!rscope_is_ack(flight->syndrome) || sim.next < claimed)
		sim.next = claimed;
}

static bool is_done(void)
{
	return sim.refused || sim.acked == PACKETS;
}

/* Until nothing is on its way, so that only the sender's timer could make anything happen. */
static void run_until_quiet(void)
{
	for (int events = 0; !is_done(); events++) {
		struct flight flight;

		if (events == 5000)
			sim.repeats = sim.not_ready = sim.delay = 0;
		assert_true(events < 1000000);
		if (sim.next < rscope_min(sim.acked + WINDOW, PACKETS) &&
		    (!sim.count || random_chance(&sim.random, 20))) {
			launch((struct flight){ UPPER, -1, .psn = psn_of(sim.next++) });
			sim.transmissions++;
			continue;
		}
		if (!sim.count)
			return;
		flight = land();
		if (flight.to >= 0)
			at_member(&flight);
		else if (flight.to == SENDER)
			at_sender(&flight);
		else if (flight.branch < 0)
			copy_request(&flight, flight.to == LOWER);
		else
			merge_response(&flight, flight.to == LOWER);
	}
}

static void time_out(void)
{
	sim.next = sim.acked;
	run_until_quiet();
}

static void set_live(void)
{
	sim.live[0] = sim.live[1] = 0;
	for (int i = 0; i < sim.members; i++) {
		if (sim.member[i].evicted)
			continue;
		sim.live[0] |= 1U << rscope_min(i, sim.direct);
		sim.live[1] |= i < sim.direct ? 0 : 1U << (i - sim.direct);
	}
}

/* Most groups are small, so that many seeds are quick. Half of the bases are about to wrap. */
static void start(uint64_t seed)
{
	sim = (struct simulation){ .random = seed, .forbidden = PACKETS };
	sim.members = seed % 16 ? (int)random_between(&sim.random, 1, 5)
				: (int)random_between(&sim.random, 24, RSCOPE_MAX_MEMBERS);
	sim.direct = random_chance(&sim.random, 50)
			     ? sim.members
			     : (int)random_between(&sim.random, 0, sim.members - 1);
	sim.base = RSCOPE_24_BITS - random_between(&sim.random, 0, 2 * PACKETS);
	for (int level = 0; level < 2; level++)
		rscope_merge_start(&sim.merges[level], sim.base);
	set_live();
}

static void misbehave(void)
{
	sim.loss = random_between(&sim.random, 0, 15);
	sim.repeats = random_between(&sim.random, 0, 5);
	sim.delay = random_between(&sim.random, 0, 10);
	sim.not_ready = random_between(&sim.random, 0, 5);
	for (uint32_t rounds = random_between(&sim.random, 1, 6); rounds; rounds--)
		time_out();
}

/* Whatever state the faults have left, one timeout on a sound network must be enough. */
static void recover(void)
{
	sim.loss = sim.repeats = sim.delay = sim.not_ready = 0;
	time_out();
	assert_true(is_done());
}

static void with_no_faults_each_packet_is_sent_once(void **state)
{
	for (uint64_t seed = 1; seed <= 200; seed++) {
		start(seed);
		run_until_quiet();
		assert_int_equal(sim.acked, PACKETS);
		assert_int_equal(sim.transmissions, PACKETS);
	}
}

static void no_schedule_gives_a_false_ack_or_a_deadlock(void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		start(seed);
		misbehave();
		recover();
		assert_int_equal(sim.acked, PACKETS);
	}
}

static void a_replicator_that_has_lost_its_place_finds_it_again(void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS / 5; seed++) {
		start(seed);
		misbehave();
		/* The place that was saved may be any distance behind. */
		rscope_merge_start(&sim.merges[seed % 2],
				   random_next(&sim.random) & RSCOPE_24_BITS);
		rscope_merge_cast_adrift(&sim.merges[seed % 2]);
		assert_false(rscope_merge_is_idle(&sim.merges[seed % 2]));
		misbehave();
		sim.loss = sim.repeats = sim.delay = sim.not_ready = 0;
		time_out();
		recover();
		assert_int_equal(sim.acked, PACKETS);
	}
}

static void a_dead_member_holds_the_rest_until_it_is_evicted(void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS / 5; seed++) {
		const struct rscope_branch_state *branch;
		int victim;

		start(seed);
		misbehave();
		victim = (int)random_between(&sim.random, 0, sim.members - 1);
		if (sim.members == 1 || sim.member[victim].has == PACKETS)
			continue;
		branch = victim < sim.direct ? &sim.merges[0].branches[victim]
					     : &sim.merges[1].branches[victim - sim.direct];
		sim.member[victim].dead = true;
		sim.loss = 0;
		for (int round = 0; round < 4; round++)
			time_out();
		assert_false(is_done());
		assert_true(branch->silent_rounds >= 3);
		assert_true(branch->messages <= sim.member[victim].has / MESSAGE);
		sim.member[victim].evicted = true;
		set_live();
		recover();
	}
}

static void a_read_is_refused_once_all_before_it_has_arrived(void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS / 5; seed++) {
		start(seed);
		sim.forbidden = MESSAGE * random_between(&sim.random, 0, PACKETS / MESSAGE - 1);
		misbehave();
		recover();
		assert_true(sim.refused);
		assert_int_equal(sim.acked, sim.forbidden);
	}
}

static void a_fatal_nak_waits_for_the_others_or_for_eviction(void **state)
{
	for (int evicts = 0; evicts <= 1; evicts++) {
		struct rscope_answer nak = { 101, 1, NAK_REMOTE_ACCESS }, ack = { 102, 3, ACK };
		struct rscope_merge merge = { 0 };

		rscope_merge_start(&merge, 100);
		for (uint32_t psn = 100; psn <= 102; psn++)
			rscope_fan_out(&merge, 3, psn, 0, 0);
		assert_false(rscope_merge_answer(&merge, 3, evicts, 0, &nak));
		assert_true(rscope_merge_answer(&merge, 3, evicts, 1, &ack));
		assert_int_equal(ack.syndrome, evicts ? ACK : NAK_REMOTE_ACCESS);
		assert_int_equal(ack.psn, evicts ? 100 : 101);
		assert_int_equal(ack.msn, 1);
	}
}

static void an_ack_of_what_was_never_sent_counts_for_nothing(void **state)
{
	struct rscope_merge merge = { 0 };

	rscope_merge_start(&merge, 100);
	rscope_fan_out(&merge, 1, 100, 0, 0);
	assert_false(
		rscope_merge_answer(&merge, 1, false, 0, &(struct rscope_answer){ 101, 1, ACK }));
	assert_true(
		rscope_merge_answer(&merge, 1, false, 0, &(struct rscope_answer){ 100, 1, ACK }));
}

static void many_members_cnps_are_one(void **state)
{
	struct rscope_merge merge = { 0 };

	assert_true(rscope_merge_cnp(&merge, RSCOPE_SECOND));
	assert_false(rscope_merge_cnp(&merge, RSCOPE_SECOND + 49000));
	assert_true(rscope_merge_cnp(&merge, RSCOPE_SECOND + 50000));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(with_no_faults_each_packet_is_sent_once),
		cmocka_unit_test(no_schedule_gives_a_false_ack_or_a_deadlock),
		cmocka_unit_test(a_replicator_that_has_lost_its_place_finds_it_again),
		cmocka_unit_test(a_dead_member_holds_the_rest_until_it_is_evicted),
		cmocka_unit_test(a_read_is_refused_once_all_before_it_has_arrived),
		cmocka_unit_test(a_fatal_nak_waits_for_the_others_or_for_eviction),
		cmocka_unit_test(an_ack_of_what_was_never_sent_counts_for_nothing),
		cmocka_unit_test(many_members_cnps_are_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
