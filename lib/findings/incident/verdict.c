// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A host that is cut off and its peers all say the same of each other, so the earliest time names
 * nobody. What names it is that it is at one end of every connection that went silent.
 */
#include "findings/incident/verdict.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define NAMED_PARTIES 3

/* One host stands out if it has this many times the part of any other, or of all the rest. */
#define CLEAR_LEAD 3

/* A link that went down this near to a silence is its cause. */
#define LINK_NS (60 * RSCOPE_SECOND)

/* What the waits say of one party. */
struct suspect {
	const struct rscope_party *party;
	const struct rscope_wait *cause; /* the first that is its own doing, or NULL */
	size_t silent_pairs;		 /* that it is in */
	size_t waiters;
	size_t waited_for;
	const struct rscope_party *first_waiters[NAMED_PARTIES];
	const struct rscope_party *first_waited_for[NAMED_PARTIES];
};

struct trial {
	struct rscope_chronicle *chronicle;
	const struct rscope_waits *waits;
	struct rscope_hash suspects;
	struct rscope_hash pairs;
	const struct rscope_wait *first_silence;
	size_t silent_pairs;
	size_t followers;
	uint64_t silence_margin_ns;
};

static __attribute__((format(printf, 2, 3))) void say(struct trial *trial, const char *format, ...)
{
	char *text = trial->chronicle->verdict;
	size_t length = strlen(text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + length, sizeof(trial->chronicle->verdict) - length, format, arguments);
	va_end(arguments);
}

static void say_parties(struct trial *trial, const struct rscope_party *const *first, size_t count)
{
	size_t named = rscope_min(count, NAMED_PARTIES);

	for (size_t i = 0; i < named; i++)
		say(trial, "%s%s", !i ? "" : i + 1 == count ? " and " : ", ", first[i]->name.s);
	if (named < count)
		say(trial, " and %zu more", count - named);
}

static struct suspect *suspect_of(struct trial *trial, const struct rscope_party *party)
{
	struct rscope_key key = rscope_text_key("%s", party->name.s);
	struct suspect *suspect = rscope_hash_find_or_add(&trial->suspects, &key);

	if (suspect)
		suspect->party = party;
	return suspect;
}

/* What has been counted of two parties, taken in one order. */
struct pair {
	bool waited;
	bool silent;
};

static struct pair *pair_of(struct trial *trial, const struct rscope_party *one,
			    const struct rscope_party *other)
{
	struct rscope_key key = rscope_text_key("%s\n%s", one->name.s, other->name.s);

	return rscope_hash_find_or_add(&trial->pairs, &key);
}

static void count_party(const struct rscope_party **first, size_t *count,
			const struct rscope_party *party)
{
	if (*count < NAMED_PARTIES)
		first[*count] = party;
	++*count;
}

static int hear(struct trial *trial, const struct rscope_wait *wait)
{
	struct suspect *waiter = suspect_of(trial, wait->waiter),
		       *peer = suspect_of(trial, wait->peer);
	struct pair *pair = pair_of(trial, wait->waiter, wait->peer);
	struct pair *back = pair_of(trial, wait->peer, wait->waiter);

	if (!waiter || !peer || !pair || !back)
		return -ENOMEM;
	if (!pair->waited) {
		count_party(peer->first_waiters, &peer->waiters, wait->waiter);
		count_party(waiter->first_waited_for, &waiter->waited_for, wait->peer);
	}
	pair->waited = true;
	if (wait->cause == RSCOPE_FOLLOWS) {
		trial->followers++;
	} else if (wait->cause != RSCOPE_UNREACHED) {
		if (!peer->cause || wait->cause_ns < peer->cause->cause_ns)
			peer->cause = wait;
		return 0;
	} else if (!pair->silent) {
		pair->silent = back->silent = true;
		waiter->silent_pairs++;
		peer->silent_pairs++;
		trial->silent_pairs++;
		trial->first_silence = trial->first_silence ?: wait;
	}
	trial->silence_margin_ns = rscope_min(trial->silence_margin_ns, wait->margin_ns);
	return 0;
}

static bool lost_its_link(const struct trial *trial, const struct rscope_party *party)
{
	uint64_t ns = trial->first_silence->began_ns, slack_ns = LINK_NS + trial->waits->doubt_ns;

	return party->link_down_ns && party->link_down_ns + slack_ns > ns &&
	       party->link_down_ns < ns + slack_ns;
}

static bool went_on_working(const struct trial *trial, const struct rscope_party *party)
{
	return party->worked_ns > trial->first_silence->noticed_ns + trial->waits->doubt_ns;
}

/* Of the two ends of the only silent pair. */
static const struct rscope_party *tell_ends_apart(const struct trial *trial)
{
	const struct rscope_party *waiter = trial->first_silence->waiter;
	const struct rscope_party *peer = trial->first_silence->peer;

	if (lost_its_link(trial, waiter) != lost_its_link(trial, peer))
		return lost_its_link(trial, waiter) ? waiter : peer;
	return !peer->recording && went_on_working(trial, waiter) ? peer : NULL;
}

/* The party that the silent pairs have in common, or NULL. */
static const struct suspect *find_cut_off(struct trial *trial)
{
	const struct suspect *each, *best = NULL;
	const struct rscope_party *end;

	if (trial->silent_pairs == 1) {
		end = tell_ends_apart(trial);
		return end ? suspect_of(trial, end) : NULL;
	}
	rscope_hash_for_each(each, &trial->suspects)
		if (!best || each->silent_pairs > best->silent_pairs)
			best = each;
	if (!best || !trial->silent_pairs ||
	    best->silent_pairs < CLEAR_LEAD * (trial->silent_pairs - best->silent_pairs))
		return NULL;
	/* On its own word alone, its peers may as well have ended together. */
	rscope_list_for_each(wait, &trial->waits->list)
		if (wait->cause == RSCOPE_UNREACHED &&
		    (wait->peer == best->party || (wait->waiter == best->party && wait->other)))
			return best;
	return lost_its_link(trial, best->party) ? best : NULL;
}

static void name_first(struct trial *trial, const struct suspect *suspect)
{
	snprintf(trial->chronicle->first_host, sizeof(trial->chronicle->first_host), "%s",
		 suspect->party->name.s);
	say(trial, "%s failed first: ", suspect->party->name.s);
}

static void say_waiters(struct trial *trial, const struct suspect *suspect)
{
	if (suspect->waiters) {
		say(trial, " ");
		say_parties(trial, suspect->first_waiters, suspect->waiters);
		say(trial, " waited for it.");
	}
	if (suspect->waited_for) {
		say(trial, " It got no answer from ");
		say_parties(trial, suspect->first_waited_for, suspect->waited_for);
		say(trial, ".");
	}
	if (trial->followers)
		say(trial, " %s came of a peer's being in trouble already.",
		    rscope_count_text(trial->followers, "later wait").s);
}

static void say_margin(struct trial *trial, uint64_t margin_ns)
{
	if (margin_ns < trial->waits->doubt_ns)
		say(trial,
		    " The order rests on %s between two hosts' clocks, which may differ by %s.",
		    rscope_duration_text(margin_ns).s,
		    rscope_duration_text(trial->waits->doubt_ns).s);
}

static void say_cut_off(struct trial *trial, const struct suspect *suspect)
{
	const struct rscope_party *party = suspect->party;

	name_first(trial, suspect);
	if (lost_its_link(trial, party))
		say(trial, "its link went down.");
	else if (!party->recording)
		say(trial, "it stopped answering, and there is no recording of it to say why.");
	else if (!party->recording->start_ns)
		say(trial, "it stopped answering, and its recording has nothing of that time.");
	else
		say(trial, "it was cut off, wholly or in part.");
	if (trial->silent_pairs > 1)
		say(trial, " It is in %zu of the %zu pairs of hosts that lost touch.",
		    suspect->silent_pairs, trial->silent_pairs);
	else if (!lost_its_link(trial, party))
		say(trial, " Only one host saw that, whose work with others went on.");
	say_waiters(trial, suspect);
	say_margin(trial, trial->silence_margin_ns);
}

static void say_cause(struct trial *trial, const struct rscope_wait *wait)
{
	if (wait->cause == RSCOPE_PEER_STOPPED)
		say(trial, "its recording breaks off at %s, as if the host had died",
		    rscope_time_text(wait->cause_ns).s);
	else if (wait->cause == RSCOPE_PEER_ENDED)
		say(trial, "%s ended or closed its QP at %s, with no RDMA error before that",
		    rscope_owner_text(&wait->other->owner).s, rscope_time_text(wait->cause_ns).s);
	else if (wait->cause == RSCOPE_PEER_FAILED)
		say(trial, "a QP of %s had an error of its own at %s",
		    rscope_owner_text(&wait->other->owner).s, rscope_time_text(wait->cause_ns).s);
	else
		say(trial,
		    "its program posted no receives, and is not known to wait for another host");
}

static void say_no_common_host(struct trial *trial)
{
	const struct rscope_wait *first = trial->first_silence ?: trial->waits->list.items;

	say(trial, "Cannot tell who failed first. %s waited for %s", first->waiter->name.s,
	    first->peer->name.s);
	if (trial->silent_pairs == 1)
		say(trial, ", and the fault may be at either or on the path between them.");
	else if (trial->silent_pairs)
		say(trial,
		    ", and in all %zu pairs of hosts lost touch. No one host is shown to be the cause, so look at what they share, such as a switch.",
		    trial->silent_pairs);
	else
		say(trial, ", which was waiting too.");
	if (!first->peer->recording)
		say(trial, " Add the recording of %s.", first->peer->name.s);
}

static void judge_causes(struct trial *trial, const struct suspect *first,
			 const struct suspect *second)
{
	uint64_t ns = first->cause->cause_ns, lead_ns = UINT64_MAX;

	if (second)
		lead_ns = second->cause->cause_ns - ns;
	if (second && lead_ns < trial->waits->doubt_ns &&
	    first->waiters < CLEAR_LEAD * second->waiters) {
		say(trial, "Cannot tell who failed first. On %s, ", first->party->name.s);
		say_cause(trial, first->cause);
		say(trial, ". On %s, ", second->party->name.s);
		say_cause(trial, second->cause);
		say(trial, ".");
		say_margin(trial, lead_ns);
		return;
	}
	name_first(trial, first);
	say_cause(trial, first->cause);
	say(trial, ".");
	say_waiters(trial, first);
	if (trial->silent_pairs)
		say(trial,
		    " That does not explain why %s of hosts lost touch at about that time or later.",
		    rscope_count_text(trial->silent_pairs, "pair").s);
	say_margin(trial, rscope_min(lead_ns, first->cause->margin_ns));
}

static bool is_earlier(const struct suspect *one, const struct suspect *other)
{
	return !other || one->cause->cause_ns < other->cause->cause_ns;
}

static void judge(struct trial *trial)
{
	const struct suspect *each, *first = NULL, *second = NULL, *cut_off = find_cut_off(trial);
	const struct rscope_wait *silence = trial->first_silence;

	rscope_hash_for_each(each, &trial->suspects) {
		if (each->cause && is_earlier(each, first)) {
			second = first;
			first = each;
		} else if (each->cause && is_earlier(each, second)) {
			second = each;
		}
	}
	/* A launcher ends the other ranks once one has failed, so what ends later is no cause. */
	if (first && (!silence || first == cut_off || first->cause->cause_ns <= silence->began_ns))
		judge_causes(trial, first, second);
	else if (cut_off)
		say_cut_off(trial, cut_off);
	else
		say_no_common_host(trial);
	if (trial->waits->later)
		say(trial, " There was more trouble later; --since gives its verdict.");
}

int rscope_give_verdict(struct rscope_chronicle *chronicle, const struct rscope_waits *waits)
{
	struct trial trial = { chronicle, waits, .silence_margin_ns = UINT64_MAX };
	int err = 0;

	rscope_hash_init(&trial.suspects, sizeof(struct suspect));
	rscope_hash_init(&trial.pairs, sizeof(struct pair));
	rscope_list_for_each(wait, &waits->list)
		err = err ?: hear(&trial, wait);
	if (!err && waits->list.count)
		judge(&trial);
	rscope_defuse(chronicle->verdict);
	rscope_hash_clear(&trial.suspects);
	rscope_hash_clear(&trial.pairs);
	return err;
}
