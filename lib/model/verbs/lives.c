// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/verbs/lives.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "model/schema/field.h"
#include "util/digest.h"

/* A QP's birth is told by whichever source knows it, and they differ by up to this. */
#define BIRTH_SKEW_NS (2 * RSCOPE_SECOND)

/* Numbers are reused, so the birth is part of a life's key. It is all of ->dst. */
static struct rscope_key key_of(const struct rscope_local_qp *qp, uint64_t created_ns)
{
	uint64_t device = rscope_digest(0, qp->device, strlen(qp->device));
	struct rscope_key key = { .id = qp->qpn, .scope = qp->owner.pid };

	memcpy(&key.src, &device, sizeof(device));
	/* Only QPs 0 and 1 are on each port. Any other has no port until it is moved to INIT. */
	key.src.words[2] = qp->qpn <= 1 ? qp->port : 0;
	memcpy(&key.dst, &created_ns, sizeof(created_ns));
	return key;
}

static int meet(struct rscope_qp_lives *lives, struct rscope_qp_life *life,
		const struct rscope_local_qp *qp, rscope_life_visitor *visit, void *context)
{
	int err = visit(context, life, qp);

	if (qp->work.known)
		life->counts = qp->work.counts;
	life->counted |= qp->work.known;
	life->created_ns = qp->times.created_ns;
	life->gone_ns = qp->gone_ns;
	life->round = lives->round;
	return err;
}

/* The lives that this round has not met, by their keys without the birth. */
static int list_unmet(const struct rscope_qp_lives *lives, struct rscope_hash *unmet)
{
	struct rscope_qp_life *life;

	rscope_hash_for_each(life, &lives->hash) {
		struct rscope_key key = *rscope_hash_key(life);
		struct rscope_qp_life **slot;

		if (life->round == lives->round)
			continue;
		key.dst = (struct rscope_addr){ 0 };
		slot = rscope_hash_find_or_add(unmet, &key);
		if (!slot)
			return -ENOMEM;
		*slot = life;
	}
	return 0;
}

static bool may_be_same(const struct rscope_qp_life *life, const struct rscope_local_qp *qp)
{
	uint64_t one = life->created_ns, other = qp->times.created_ns;

	if (life->gone_ns && (!qp->gone_ns || life->gone_ns < other))
		return false;
	return !one || !other || rscope_max(one, other) - rscope_min(one, other) <= BIRTH_SKEW_NS;
}

/* It takes over an unmet life if only what is known of its birth has changed. */
static struct rscope_qp_life *add_life(struct rscope_qp_lives *lives, struct rscope_hash *unmet,
				       const struct rscope_local_qp *qp)
{
	struct rscope_key key = key_of(qp, qp->times.created_ns), number = key_of(qp, 0);
	struct rscope_qp_life *life = rscope_hash_find_or_add(&lives->hash, &key);
	struct rscope_qp_life **earlier = rscope_hash_find(unmet, &number);

	if (life && earlier && may_be_same(*earlier, qp)) {
		memcpy(life, *earlier, lives->hash.value_size);
		rscope_hash_remove(&lives->hash, *earlier);
		rscope_hash_remove(unmet, earlier);
	}
	return life;
}

int rscope_follow_qps(struct rscope_qp_lives *lives, const struct rscope_host *host,
		      rscope_life_visitor *visit, void *context)
{
	struct rscope_hash unmet;
	size_t met = 0;
	int err = 0;

	lives->round++;
	rscope_list_for_each(qp, &host->qps) {
		struct rscope_key key = key_of(qp, qp->times.created_ns);
		struct rscope_qp_life *life = rscope_hash_find(&lives->hash, &key);

		met += !!life;
		if (life && life->round != lives->round && !err)
			err = meet(lives, life, qp, visit, context);
	}
	if (err || met == host->qps.count)
		return err;
	rscope_hash_init(&unmet, sizeof(struct rscope_qp_life *));
	err = list_unmet(lives, &unmet);
	rscope_list_for_each(qp, &host->qps) {
		struct rscope_key key = key_of(qp, qp->times.created_ns);
		struct rscope_qp_life *life;

		if (err || rscope_hash_find(&lives->hash, &key))
			continue;
		life = add_life(lives, &unmet, qp);
		err = life ? meet(lives, life, qp, visit, context) : -ENOMEM;
	}
	rscope_hash_clear(&unmet);
	return err;
}

void rscope_add_work_gain(struct rscope_work_counts *sum, const struct rscope_qp_life *life,
			  const struct rscope_local_qp *qp)
{
	if (!qp->work.known)
		return;
	rscope_for_each_field(field, &rscope_work_counts_schema)
		rscope_field_set(field, sum,
				 rscope_field_get(field, sum) +
					 rscope_elapsed(rscope_field_get(field, &life->counts),
							rscope_field_get(field, &qp->work.counts)));
}

static struct rscope_key attempts_key(const struct rscope_attempts *attempts, const char *what,
				      uint32_t error)
{
	return rscope_text_key("%s %u %u %u %" PRIu64, what, error, attempts->owner.pid,
			       attempts->qpn, attempts->first_ns);
}

struct rscope_key rscope_failed_verb_key(const struct rscope_failed_verb *verb)
{
	return attempts_key(&verb->attempts, verb->verb, verb->error);
}

struct rscope_key rscope_failed_connect_key(const struct rscope_failed_connect *connect)
{
	return attempts_key(&connect->attempts, rscope_qp_peer_text(&connect->attempts.peer).s,
			    connect->outcome);
}
