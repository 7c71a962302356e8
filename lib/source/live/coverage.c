// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/live/coverage.h"

#include <errno.h>
#include <net/if.h>
#include <string.h>

/*
 * The two counts of one packet are at most this far apart. The hooks' is ahead because the tables
 * are read after the counters, which sysfs caches. It is behind while a packet waits for ARP.
 */
#define SKEW_NS RSCOPE_SECOND

/* Misses that are closer together than this get one warning. */
#define EPISODE_GAP_NS (600 * RSCOPE_SECOND)

enum stage {
	UNCHECKED, /* it has no hooks, or no count of packets */
	JUST_HOOKED,
	CHECKED,
};

struct account {
	enum stage stage;
	unsigned int ifindex;
	uint64_t read_ns;
	uint64_t counted; /* by the device, at that reading */
	/* Seen by the hooks alone. That must lapse, since the device does not count what it drops.
	 */
	uint64_t surplus;
	uint64_t old_surplus;
	uint64_t aged_ns;
	/* Counted by the device alone. */
	uint64_t shortfall;
	uint64_t short_since_ns;
	uint64_t missed_ns;
};

/* A table's entry as it was last read. */
struct sighting {
	uint64_t first_ns;
	uint64_t frames;
	uint64_t read_ns;
};

struct rscope_coverage {
	struct rscope_snapshot *snapshot;
	const struct rscope_hash *addresses;
	struct rscope_hash accounts; /* by port */
	struct rscope_hash qps;	     /* sightings */
	struct rscope_hash unmatched;
	RSCOPE_LIST(struct checked_port {
		struct rscope_port *port;
		struct account *account;
	})
	checked;
	uint64_t loose_frames;
	uint64_t event_serial;
};

struct rscope_coverage *rscope_coverage_new(struct rscope_snapshot *snapshot,
					    const struct rscope_hash *addresses)
{
	struct rscope_coverage *coverage = calloc(1, sizeof(*coverage));

	if (!coverage)
		return NULL;
	coverage->snapshot = snapshot;
	coverage->addresses = addresses;
	rscope_hash_init(&coverage->accounts, sizeof(struct account));
	rscope_hash_init(&coverage->qps, sizeof(struct sighting));
	rscope_hash_init(&coverage->unmatched, sizeof(struct sighting));
	return coverage;
}

void rscope_coverage_free(struct rscope_coverage *coverage)
{
	if (!coverage)
		return;
	rscope_hash_clear(&coverage->accounts);
	rscope_hash_clear(&coverage->qps);
	rscope_hash_clear(&coverage->unmatched);
	free(coverage->checked.items);
	free(coverage);
}

static bool has_gid(const struct rscope_port *port, const struct rscope_addr *address)
{
	rscope_list_for_each(gid, &port->gids)
		if (rscope_addr_equal(&gid->address, address))
			return true;
	return false;
}

/* GIDs are read only now and then, so an address of the host that no port has may be any port's. */
static bool may_own(const struct rscope_coverage *coverage, const struct rscope_port *port,
		    const struct rscope_addr *address)
{
	if (has_gid(port, address) || rscope_addr_is_multicast(address))
		return true;
	if (!rscope_hash_find(coverage->addresses, &(struct rscope_key){ .src = *address }))
		return false;
	rscope_list_for_each(other, &coverage->snapshot->host.ports)
		if (has_gid(other, address))
			return false;
	return true;
}

/* Frames that only pass through count for no port. Those in doubt count for every one. */
static void credit(struct rscope_coverage *coverage, const struct rscope_key *key, uint64_t frames)
{
	bool gids_may_have_gone = coverage->event_serial != coverage->snapshot->host.event_serial;

	rscope_list_for_each(each, &coverage->checked)
		if (!key || gids_may_have_gone || may_own(coverage, each->port, &key->src) ||
		    may_own(coverage, each->port, &key->dst))
			each->account->surplus += frames;
}

static int note_entry(struct rscope_coverage *coverage, struct rscope_hash *sightings,
		      const struct rscope_key *key, const struct rscope_tally *tally)
{
	struct sighting *last = rscope_hash_find_or_add(sightings, key);
	uint64_t frames = tally->counts[RSCOPE_FRAMES], fresh;

	if (!last)
		return -ENOMEM;
	/* The key may have been retired, and have come back. */
	fresh = last->first_ns == tally->first_ns ? frames - last->frames : frames;
	if (fresh)
		credit(coverage, key, fresh);
	*last = (struct sighting){ tally->first_ns, frames, coverage->snapshot->now_ns };
	return 0;
}

static int note_qp(const struct rscope_key *key, const void *value, void *context)
{
	struct rscope_coverage *coverage = context;
	const struct rscope_qp *qp = value;

	return note_entry(coverage, &coverage->qps, key, &qp->tally);
}

static int note_unmatched(const struct rscope_key *key, const void *value, void *context)
{
	struct rscope_coverage *coverage = context;
	const struct rscope_unmatched *unmatched = value;

	return note_entry(coverage, &coverage->unmatched, key, &unmatched->tally);
}

static void forget_retired(struct rscope_hash *sightings, uint64_t now_ns)
{
	struct sighting *sighting;

	rscope_hash_for_each(sighting, sightings)
		if (sighting->read_ns != now_ns)
			rscope_hash_remove(sightings, sighting);
}

/* Not from the snapshot, whose flows are filtered, and are judged as soon as they are read. */
static int read_tables(struct rscope_coverage *coverage, struct rscope_tables *tables)
{
	struct rscope_tally loose;
	int err = tables->ops->visit(tables, RSCOPE_TABLE_QPS, note_qp, coverage);

	if (!err)
		err = tables->ops->visit(tables, RSCOPE_TABLE_UNMATCHED, note_unmatched, coverage);
	if (!err)
		err = tables->ops->read_loose(tables, &loose);
	if (err)
		return err;
	credit(coverage, NULL, loose.counts[RSCOPE_FRAMES] - coverage->loose_frames);
	coverage->loose_frames = loose.counts[RSCOPE_FRAMES];
	forget_retired(&coverage->qps, coverage->snapshot->now_ns);
	forget_retired(&coverage->unmatched, coverage->snapshot->now_ns);
	return 0;
}

static void cancel(uint64_t *shortfall, uint64_t *surplus)
{
	uint64_t both = rscope_min(*shortfall, *surplus);

	*shortfall -= both;
	*surplus -= both;
}

static bool is_in_episode(const struct account *account, uint64_t now_ns)
{
	return account->missed_ns && now_ns - account->missed_ns <= EPISODE_GAP_NS;
}

static void report_shortfall(struct rscope_snapshot *snapshot, const struct rscope_port *port,
			     struct account *account)
{
	if (!is_in_episode(account, snapshot->now_ns))
		rscope_snapshot_warn(
			snapshot,
			"%s counted %s that the hooks on %s did not see, so its counters are judged while that lasts; hooks miss what goes to this host's own address, by another interface or to a neighbour that does not answer, and what a program ahead of ours takes",
			port->device, rscope_count_text(account->shortfall, "packet").s,
			port->netdev);
	account->missed_ns = snapshot->now_ns;
	account->shortfall = account->short_since_ns = 0;
}

/* The counters are judged at the first doubt, which costs nothing. A warning waits for proof. */
static void settle(struct rscope_snapshot *snapshot, struct rscope_port *port,
		   struct account *account)
{
	cancel(&account->shortfall, &account->old_surplus);
	cancel(&account->shortfall, &account->surplus);
	if (snapshot->now_ns - account->aged_ns >= SKEW_NS) {
		account->old_surplus = account->surplus;
		account->surplus = 0;
		account->aged_ns = snapshot->now_ns;
	}
	if (!account->shortfall) {
		account->short_since_ns = 0;
		return;
	}
	port->watched = false;
	if (!account->short_since_ns)
		account->short_since_ns = snapshot->now_ns;
	if (snapshot->ended || is_in_episode(account, snapshot->now_ns) ||
	    snapshot->now_ns - account->short_since_ns >= SKEW_NS)
		report_shortfall(snapshot, port, account);
}

/* Enters the device's side of the interval. */
static void read_port(struct rscope_port *port, struct account *account)
{
	const struct rscope_reading *sent = &port->counters[RSCOPE_PORT_TX_PACKETS];
	const struct rscope_reading *received = &port->counters[RSCOPE_PORT_RX_PACKETS];
	uint64_t counted = sent->gained + received->gained;
	uint64_t gain = rscope_elapsed(account->counted, counted);
	unsigned int ifindex = port->watched ? if_nametoindex(port->netdev) : 0;

	if (!ifindex || sent->state != RSCOPE_COUNTING || received->state != RSCOPE_COUNTING) {
		*account = (struct account){ .stage = UNCHECKED, .missed_ns = account->missed_ns };
	} else if (ifindex != account->ifindex) {
		*account = (struct account){ .stage = JUST_HOOKED, .ifindex = ifindex };
		port->watched = !gain;
	} else if (account->stage == JUST_HOOKED) {
		/* Some of this gain may be from before the hooks went on. */
		account->stage = CHECKED;
	} else {
		account->shortfall += gain;
	}
	account->counted = counted;
}

static struct account *account_of(struct rscope_coverage *coverage, const struct rscope_port *port)
{
	struct rscope_key key = rscope_text_key("%s/%u", port->device, port->number);

	return rscope_hash_find_or_add(&coverage->accounts, &key);
}

static int read_ports(struct rscope_coverage *coverage, const struct rscope_hooks *hooks)
{
	struct rscope_snapshot *snapshot = coverage->snapshot;
	struct account *account;

	coverage->checked.count = 0;
	rscope_list_for_each(port, &snapshot->host.ports) {
		struct checked_port *checked;

		port->watched = port->software && rscope_hooks_are_on(hooks, port->netdev);
		account = account_of(coverage, port);
		if (!account)
			return -ENOMEM;
		read_port(port, account);
		account->read_ns = snapshot->now_ns;
		if (account->stage == UNCHECKED)
			continue;
		checked = rscope_list_add(&coverage->checked);
		if (!checked)
			return -ENOMEM;
		*checked = (struct checked_port){ port, account };
	}
	rscope_hash_for_each(account, &coverage->accounts)
		if (account->read_ns != snapshot->now_ns)
			rscope_hash_remove(&coverage->accounts, account);
	return 0;
}

int rscope_coverage_judge(struct rscope_coverage *coverage, const struct rscope_hooks *hooks,
			  struct rscope_tables *tables)
{
	int err = read_ports(coverage, hooks);

	if (!err && coverage->checked.count)
		err = read_tables(coverage, tables);
	if (err)
		return err;
	rscope_list_for_each(each, &coverage->checked)
		settle(coverage->snapshot, each->port, each->account);
	coverage->event_serial = coverage->snapshot->host.event_serial;
	return 0;
}

bool rscope_coverage_lacks_baseline(const struct rscope_coverage *coverage)
{
	rscope_list_for_each(each, &coverage->checked)
		if (each->account->stage == JUST_HOOKED)
			return true;
	return false;
}
