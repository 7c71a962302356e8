// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/prometheus/ledger.h"

#include <errno.h>
#include <string.h>

#include "format/prometheus/roster.h"
#include "model/verbs/shown.h"

/* Of each scope. Any user can name commands and peers without end. */
#define MOST_ACCOUNTS 16384

/* Long enough for any scrape to have seen an account's last counts. */
#define IDLE_ACCOUNT_NS (600 * RSCOPE_SECOND)

/* So that a QP or a failure that one snapshot missed is not counted again. */
#define MISSED_ROUNDS 3

const char *const rscope_ledger_states[RSCOPE_LEDGER_STATES] = {
	"RTS", "ERR", "RESET", "INIT", "RTR", "SQD", "SQE", "unknown",
};

struct counted_failure {
	uint64_t count;
	uint64_t round;
};

struct update {
	struct rscope_ledger *ledger;
	uint64_t now_ns;
	struct rscope_ledger_account *accounts[RSCOPE_LEDGER_SCOPES];
	size_t count; /* of those */
};

void rscope_ledger_init(struct rscope_ledger *ledger)
{
	*ledger = (struct rscope_ledger){ 0 };
	for (int scope = 0; scope < RSCOPE_LEDGER_SCOPES; scope++)
		rscope_hash_init(&ledger->accounts[scope], sizeof(struct rscope_ledger_account));
	rscope_hash_init(&ledger->lives.hash, sizeof(struct rscope_qp_life));
	rscope_hash_init(&ledger->failures, sizeof(struct counted_failure));
}

void rscope_ledger_free(struct rscope_ledger *ledger)
{
	for (int scope = 0; scope < RSCOPE_LEDGER_SCOPES; scope++)
		rscope_hash_clear(&ledger->accounts[scope]);
	rscope_hash_clear(&ledger->lives.hash);
	rscope_hash_clear(&ledger->failures);
	if (ledger->roster)
		rscope_roster_free(ledger->roster);
	free(ledger->roster);
}

/* Sets update->accounts to the host's, and to the job's and the peer's where those are known. */
static int find_accounts(struct update *update, const struct rscope_owner *owner,
			 const struct rscope_qp_peer *peer)
{
	const struct rscope_key keys[RSCOPE_LEDGER_SCOPES] = {
		[RSCOPE_BY_JOB] =
			rscope_text_key("%s\n%s\n%s", owner->command, owner->job, owner->pod),
		[RSCOPE_BY_PEER] = { .dst = peer->address },
	};
	const bool known[] = { true, rscope_owner_is_known(owner), rscope_peer_is_known(peer) };

	update->count = 0;
	for (int scope = 0; scope < RSCOPE_LEDGER_SCOPES; scope++) {
		struct rscope_hash *accounts = &update->ledger->accounts[scope];
		struct rscope_ledger_account *account = rscope_hash_find(accounts, &keys[scope]);

		if (!known[scope] || (!account && accounts->count == MOST_ACCOUNTS))
			continue;
		if (!account) {
			account = rscope_hash_find_or_add(accounts, &keys[scope]);
			if (!account)
				return -ENOMEM;
			account->owner = *owner;
			account->peer = peer->address;
		}
		/* A pod's name can be learnt later than its UID. */
		if (scope == RSCOPE_BY_JOB && *owner->pod_name && !*account->owner.pod_name)
			account->owner = *owner;
		account->active_ns = update->now_ns;
		update->accounts[update->count++] = account;
	}
	return 0;
}

static void count_present(struct rscope_ledger_account *account, const struct rscope_local_qp *qp,
			  uint64_t now_ns)
{
	enum rscope_qp_condition condition = rscope_qp_condition(qp);
	int state = 0;

	while (state < RSCOPE_LEDGER_STATES - 1 &&
	       strcmp(rscope_qp_state(qp), rscope_ledger_states[state]) != 0)
		state++;
	account->now.in_state[state]++;
	account->now.failed += condition == RSCOPE_QP_FAILED;
	account->now.stalled += condition == RSCOPE_QP_STALLED;
	account->now.traced += qp->work.known;
	account->now.outstanding += qp->work.outstanding;
	account->now.wait_ns = rscope_max(account->now.wait_ns, rscope_qp_wait(qp, now_ns));
}

static int count_qp(void *context, struct rscope_qp_life *life, const struct rscope_local_qp *qp)
{
	struct update *update = context;

	if (rscope_qp_is_management(qp))
		return 0;
	if (find_accounts(update, &qp->owner, &qp->peer))
		return -ENOMEM;
	for (size_t i = 0; i < update->count; i++) {
		struct rscope_ledger_account *account = update->accounts[i];
		uint64_t errors = account->work.errors;

		rscope_add_work_gain(&account->work, life, qp);
		account->has_work |= qp->work.known;
		account->has_failures |= qp->work.known || qp->kernel_traced;
		if (!qp->gone_ns)
			count_present(account, qp, update->now_ns);
		if (account->work.errors > errors || account->now.failed || account->now.stalled)
			account->troubled_ns = update->now_ns;
	}
	return 0;
}

static int count_failure(struct update *update, struct rscope_key key,
			 const struct rscope_attempts *attempts, bool is_verb)
{
	struct counted_failure *counted = rscope_hash_find_or_add(&update->ledger->failures, &key);
	uint64_t gain;

	if (!counted)
		return -ENOMEM;
	gain = rscope_elapsed(counted->count, attempts->count);
	*counted = (struct counted_failure){ counted->count + gain, update->ledger->lives.round };
	if (!gain)
		return 0;
	if (find_accounts(update, &attempts->owner, &attempts->peer))
		return -ENOMEM;
	for (size_t i = 0; i < update->count; i++) {
		struct rscope_ledger_account *account = update->accounts[i];

		account->has_failures = true;
		account->troubled_ns = update->now_ns;
		*(is_verb ? &account->failed_verbs : &account->failed_connects) += gain;
	}
	return 0;
}

static void forget(struct rscope_ledger *ledger, uint64_t now_ns)
{
	struct counted_failure *counted;
	struct rscope_ledger_account *account;
	struct rscope_qp_life *life;

	rscope_hash_for_each(life, &ledger->lives.hash)
		if (life->round + MISSED_ROUNDS < ledger->lives.round)
			rscope_hash_remove(&ledger->lives.hash, life);
	rscope_hash_for_each(counted, &ledger->failures)
		if (counted->round + MISSED_ROUNDS < ledger->lives.round)
			rscope_hash_remove(&ledger->failures, counted);
	for (int scope = 0; scope < RSCOPE_LEDGER_SCOPES; scope++)
		rscope_hash_for_each(account, &ledger->accounts[scope]) {
			memset(&account->now, 0, sizeof(account->now));
			if (rscope_elapsed(account->troubled_ns, now_ns) > RSCOPE_TROUBLE_NS)
				account->troubled_ns = 0;
			if (scope != RSCOPE_BY_HOST &&
			    rscope_elapsed(account->active_ns, now_ns) > IDLE_ACCOUNT_NS)
				rscope_hash_remove(&ledger->accounts[scope], account);
		}
}

int rscope_ledger_add(struct rscope_ledger *ledger, const struct rscope_snapshot *snapshot)
{
	struct update update = { ledger, .now_ns = snapshot->now_ns };
	const struct rscope_host *host = &snapshot->host;
	int err;

	if (!ledger->roster) {
		ledger->roster = malloc(sizeof(*ledger->roster));
		if (!ledger->roster)
			return -ENOMEM;
		rscope_roster_init(ledger->roster);
	}
	forget(ledger, snapshot->now_ns);
	err = rscope_follow_qps(&ledger->lives, host, count_qp, &update);
	rscope_list_for_each(verb, &host->failed_verbs)
		err = err
			      ?: count_failure(&update, rscope_failed_verb_key(verb),
					       &verb->attempts, true);
	rscope_list_for_each(connect, &host->failed_connects)
		err = err
			      ?: count_failure(&update, rscope_failed_connect_key(connect),
					       &connect->attempts, false);
	return err;
}
