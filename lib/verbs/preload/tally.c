// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Adding this process's part to the tally, as it goes: a signal leaves no time to do it later. */
#include <stdio.h>
#include <unistd.h>

#include "util/clock.h"
#include "verbs/preload/shim.h"

/* For the closing line. Standard error may be a pipe that nobody reads. */
#define LONGEST_EXIT_NS RSCOPE_SECOND

/* It counts for nobody where 'run' did not start the process. */
static struct rscope_run_tally unread, *tally = &unread;

__attribute__((constructor)) static void join_tally(void)
{
	tally = rscope_inherited_tally() ?: tally;
	rscope_store(&tally->loaded, true);
}

/* The line then comes before whatever the program's parent does next. */
__attribute__((destructor)) static void close_tally(void)
{
	struct timespec latest;

	tally_open_qps();
	if (tally->program != getpid())
		return;
	latest = rscope_timespec(rscope_clock(CLOCK_MONOTONIC) + LONGEST_EXIT_NS);
	sem_post(&tally->ending);
	TEMP_FAILURE_RETRY(sem_clockwait(&tally->told, CLOCK_MONOTONIC, &latest));
}

void tally_device(void)
{
	rscope_store(&tally->opened_device, true);
}

void tally_qp(enum rscope_qp_count count)
{
	__atomic_add_fetch(&tally->qps[count], 1, __ATOMIC_RELAXED);
}

void warn_once(const char *cause)
{
	static bool warned;

	if (!__atomic_test_and_set(&tally->has_cause, __ATOMIC_RELAXED))
		snprintf(tally->cause, sizeof(tally->cause), "%s", cause);
	if (!warned)
		dprintf(STDERR_FILENO, "rdmascope: going on without rate control: %s\n", cause);
	warned = true;
}

static void count_once(struct tallied *tallied, enum rscope_qp_count count, bool applies)
{
	if (applies && !tallied->counted[count])
		tally_qp(count);
	tallied->counted[count] |= applies;
}

static void add_growth(__u64 *total, __u64 *added, __u64 value)
{
	if (value > *added)
		__atomic_add_fetch(total, value - *added, __ATOMIC_RELAXED);
	*added = value;
}

static void tally_receiving(struct shim_qp *record, const struct rscope_statement *statement)
{
	bool receives = rscope_load(&record->has_received) || rscope_load(&statement->arrived);
	/* The agent may not have taken a step since the first message. Bit 0 is for no actuator. */
	__u32 present = receives ? 1U << rscope_load(&statement->actuator) % 32 : 0;
	__u32 actuators = rscope_load(&statement->actuators) & ~1U ?: present & ~1U;

	count_once(&record->tallied, RSCOPE_QPS_RECEIVING, receives);
	count_once(&record->tallied, RSCOPE_QPS_ACTUATED, receives && actuators);
	if (actuators & ~rscope_load(&tally->actuators))
		__atomic_or_fetch(&tally->actuators, actuators, __ATOMIC_RELAXED);
	if (rscope_load(&statement->dry_run))
		rscope_store(&tally->dry_run, true);
	add_growth(&tally->throttled_ns, &record->tallied.throttled_ns,
		   rscope_load(&statement->throttled_ns));
}

static void tally_posting(struct tallied *tallied, const struct rscope_account *account)
{
	bool completing = rscope_load(&account->posted[RSCOPE_COMPLETING]);
	bool posts = completing || rscope_load(&account->posted[RSCOPE_SILENT]);
	bool granted = posts && rscope_load(&account->grant.expires_ns);

	count_once(tallied, RSCOPE_QPS_POSTING, posts);
	count_once(tallied, RSCOPE_QPS_GRANTED, granted);
	count_once(tallied, RSCOPE_QPS_COVERED,
		   granted && (completing || rscope_load(&account->grant.covers_writes)));
	add_growth(&tally->held_ns, &tallied->held_ns, rscope_load(&account->held_ns));
}

void tally_credits(const struct rscope_credits *credits, void *context)
{
	struct shim_qp *record = context;

	count_once(&record->tallied, RSCOPE_QPS_ENROLLED, rscope_load(&credits->enrolled.accepted));
	tally_receiving(record, &credits->account->statement);
	tally_posting(&record->tallied, credits->account);
}
