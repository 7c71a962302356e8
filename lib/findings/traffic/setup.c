// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Findings about the exchanges that make and end connections. */
#include <errno.h>

#include "findings/rules.h"
#include "model/names.h"
#include "util/hash.h"

enum setup_failure {
	REJECTED,
	UNFINISHED,
	LINK_LOCAL,
	REPEATED,
	GONE,
};

struct setups {
	const struct rscope_failed_setup *first;
	size_t finding;
	uint64_t count;
	uint64_t requests;
	uint64_t longest_ns;
};

static const struct {
	const char *id;
	enum rscope_severity severity;
	const char *advice;
} kinds[] = {
	[REJECTED] = { "connection-rejected", RSCOPE_ERROR,
		       "The peer is reachable and said no. Check that its server is running on that port, and read its log." },
	[UNFINISHED] = { "connection-failed", RSCOPE_ERROR,
			 "Check that the peer is up with its RDMA driver loaded, that 'ping' works both ways between these addresses, that both ends use the same RoCE version, and that no ACL drops the traffic." },
	[LINK_LOCAL] = { "link-local-gid", RSCOPE_ERROR, rscope_link_local_advice },
	[REPEATED] = { "timeout-retransmit", RSCOPE_WARNING,
		       "Look for discards in both directions, and for a peer whose CM is too busy to answer, as when thousands of QPs connect at once." },
	[GONE] = { "no-response", RSCOPE_ERROR,
		   "A host answers a DREQ even after its process has gone. Check that the peer is up with its RDMA driver loaded, and that 'ping' reaches it." },
};

static const char *sidr_status_text(uint16_t status)
{
	static const char *const texts[] = {
		[1] = "nothing listens on that port",
		[2] = "the application refused",
		[3] = "no QP is available",
		[5] = "the version is not supported",
	};

	return (status < RSCOPE_ARRAY_SIZE(texts) ? texts[status] : NULL)
		       ?: "which is not standard";
}

static void explain_outcome(struct rscope_finding *finding, const struct setups *setups)
{
	const struct rscope_handshake *handshake = &setups->first->handshake;

	if (handshake->state <= RSCOPE_REPLIED && handshake->patient_until_ns) {
		finding->advice =
			"The network works. See why the application on the side that sent the MRA does not take up its connections: it may hang, or be swamped.";
		rscope_say(
			finding,
			": an MRA asked for more time, and there was still no answer %s after the request.",
			rscope_duration_text(
				rscope_elapsed(handshake->first_ns, handshake->patient_until_ns))
				.s);
	} else if (handshake->state == RSCOPE_HUNG_UP) {
		finding->advice =
			"The peer is reachable. Check that what listens on that port speaks iWARP, with the same MPA revision, and read its log.";
		rscope_say(finding,
			   ": the peer closed the TCP connection in place of an MPA reply.");
	} else if (handshake->state == RSCOPE_REQUESTED) {
		rscope_say(finding, ": %s got no answer.", PLURAL(setups->requests, "request"));
	} else if (handshake->purpose == RSCOPE_RESOLVING) {
		rscope_cite(finding, "reason", handshake->reason);
		rscope_say(finding, ": the peer sent a SIDR_REP with status %u, %s.",
			   handshake->reason, sidr_status_text(handshake->reason));
	} else if (handshake->state == RSCOPE_REPLIED) {
		rscope_say(finding, ": the reply was sent %s and never confirmed.",
			   PLURAL(handshake->replies, "time"));
	} else if (handshake->protocol == RSCOPE_IWARP) {
		rscope_say(finding,
			   ": the MPA reply has the reject bit, so the application refused.");
	} else {
		rscope_cite(finding, "reason", handshake->reason);
		rscope_say(finding, ": the %s sent a CM REJ with reason %u, %s.",
			   handshake->state == RSCOPE_REJECTED ? "peer" : "requester itself",
			   handshake->reason, rscope_reject_reason(handshake->reason));
	}
}

static void explain(struct rscope_finding *finding, enum setup_failure failure,
		    const struct setups *setups)
{
	const struct rscope_handshake *handshake = &setups->first->handshake;

	rscope_cite(finding, "connections", setups->count);
	rscope_cite(finding, "requests", setups->requests);
	if (failure == GONE) {
		rscope_say(finding, "%s to end %s got no answer.",
			   PLURAL(setups->requests, "CM DREQ"),
			   PLURAL(setups->count, "connection"));
		return;
	}
	if (failure == REPEATED) {
		finding->lost = RSCOPE_LOST_EITHER;
		rscope_say(finding,
			   "%s succeeded only after a message was sent again, which took up to %s.",
			   PLURAL(setups->count, "CM exchange"),
			   rscope_duration_text(setups->longest_ns).s);
		return;
	}
	rscope_say(finding, "%s",
		   PLURAL(setups->count, handshake->purpose == RSCOPE_RESOLVING
						 ? "datagram service lookup"
						 : "connection"));
	if (failure == LINK_LOCAL)
		rscope_say(finding, " from the link-local GID %s", finding->src.s);
	if (setups->count == 1 && handshake->qpn)
		rscope_say(finding, " of QP %u", handshake->qpn);
	if (failure != LINK_LOCAL && handshake->port)
		rscope_say(finding, " to port %u", handshake->port);
	rscope_say(finding, " failed");
	explain_outcome(finding, setups);
}

static int add_setup(struct rscope_snapshot *snapshot, struct rscope_hash *groups,
		     const struct rscope_failed_setup *setup, enum setup_failure failure)
{
	const struct rscope_handshake *handshake = &setup->handshake;
	struct rscope_key key = { .scope = failure };
	struct rscope_finding *finding;
	struct setups *setups;

	if (failure == LINK_LOCAL) {
		key.src = setup->src;
	} else if (failure == REPEATED || failure == GONE) {
		key.dst = setup->dst;
	} else {
		key.dst = setup->dst;
		key.id = (uint32_t)handshake->port << 16 | handshake->reason;
		key.scope |= handshake->state << 8 | handshake->protocol << 16 |
			     handshake->purpose << 24 | !!handshake->patient_until_ns << 28;
	}
	setups = rscope_hash_find_or_add(groups, &key);
	if (!setups)
		return -ENOMEM;
	if (!setups->first) {
		finding = rscope_add_finding(snapshot, kinds[failure].id, kinds[failure].severity,
					     kinds[failure].advice);
		if (!finding)
			return -ENOMEM;
		finding->began_ns = handshake->first_ns;
		setups->first = setup;
		setups->finding = snapshot->findings.count - 1;
	}
	rscope_name_hosts(&snapshot->findings.items[setups->finding], &setup->src, &setup->dst,
			  setups->count++);
	setups->requests += handshake->requests;
	setups->longest_ns =
		rscope_max(setups->longest_ns, handshake->last_ns - handshake->first_ns);
	return 0;
}

static enum setup_failure failure_of(const struct rscope_handshake *handshake)
{
	enum {
		CM_TIMEOUT = 4
	};

	if (handshake->state == RSCOPE_ESTABLISHED)
		return REPEATED;
	if (handshake->purpose == RSCOPE_DISCONNECTING)
		return GONE;
	if (handshake->state == RSCOPE_REJECTED ||
	    (handshake->state == RSCOPE_WITHDRAWN && handshake->reason != CM_TIMEOUT))
		return REJECTED;
	return UNFINISHED;
}

/* A job whose QPs went unanswered goes on to disconnect them, which is no news. */
static int find_silent_hosts(const struct rscope_snapshot *snapshot, struct rscope_hash *hosts)
{
	for (size_t i = 0; i < snapshot->flows.count && snapshot->failed_setups.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];

		if (flow->stuck.silent_rounds >= RSCOPE_SILENT_ROUNDS &&
		    !rscope_hash_find_or_add(hosts, &(struct rscope_key){ .dst = flow->dst }))
			return -ENOMEM;
	}
	return 0;
}

int rscope_apply_setup_rules(struct rscope_snapshot *snapshot)
{
	struct rscope_hash groups, silent;
	const struct setups *setups;
	int err;

	rscope_hash_init(&groups, sizeof(*setups));
	rscope_hash_init(&silent, sizeof(bool));
	err = find_silent_hosts(snapshot, &silent);
	for (size_t i = 0; i < snapshot->failed_setups.count && !err; i++) {
		const struct rscope_failed_setup *setup = &snapshot->failed_setups.items[i];
		const struct rscope_handshake *handshake = &setup->handshake;
		enum setup_failure failure = failure_of(handshake);

		if (failure == GONE &&
		    rscope_hash_find(&silent, &(struct rscope_key){ .dst = setup->dst }))
			continue;
		err = add_setup(snapshot, &groups, setup, failure);
		if (!err && failure == UNFINISHED && !handshake->replies &&
		    !handshake->patient_until_ns && handshake->protocol == RSCOPE_ROCE_V2 &&
		    rscope_addr_is_link_local(&setup->src))
			err = add_setup(snapshot, &groups, setup, LINK_LOCAL);
	}
	rscope_hash_for_each(setups, &groups)
		if (!err)
			explain(&snapshot->findings.items[setups->finding],
				rscope_hash_key(setups)->scope & 0xff, setups);
	rscope_hash_clear(&groups);
	rscope_hash_clear(&silent);
	return err;
}
