// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Many of the QPs between two hosts share a UDP source port. */
#include <errno.h>

#include "findings/port/suspects.h"
#include "findings/registry.h"
#include "model/metrics.h"
#include "util/hash.h"

#define CROWDED_PORT_QPS 4

/* Among many thousands of QPs, some share a port by chance. It takes one in this many. */
#define CROWDED_PART 4

struct port_users {
	uint16_t port;
	uint64_t count;
	uint64_t frames;
	size_t finding; /* its index plus one, once it has one */
};

/*
 * Misra and Gries's count: each port with more than one QP in CROWDED_PART + 1 ends as a suspect,
 * and its count is short by the cancellations at most. So no table of all ports is needed.
 */
struct path {
	uint64_t qps;
	uint64_t cancellations;
	struct port_users suspects[CROWDED_PART];
};

/* Mirrors rewrite the port to 4791, and RoCEv1 has none. Soft-RoCE's goes with the QP's number. */
static bool has_telling_port(const struct rscope_flow *flow)
{
	uint16_t port = flow->origin.src_port;

	return rscope_is_connected(flow->origin.transport) && !flow->responses_only &&
	       !flow->ports_vary && port && port != RSCOPE_PORT_ROCE &&
	       port != rscope_soft_port(flow->src_qpn) &&
	       !(flow->owner && rscope_is_prober(flow->owner));
}

static struct port_users *suspect_of(struct path *path, uint16_t port)
{
	for (int i = 0; i < CROWDED_PART; i++)
		if (path->suspects[i].port == port)
			return &path->suspects[i];
	return NULL;
}

static void vote(struct path *path, uint16_t port)
{
	struct port_users *users = suspect_of(path, port) ?: suspect_of(path, 0);

	path->qps++;
	if (users) {
		users->port = port;
		users->count++;
		return;
	}
	path->cancellations++;
	for (int i = 0; i < CROWDED_PART; i++)
		if (!--path->suspects[i].count)
			path->suspects[i].port = 0;
}

static bool is_crowd(uint64_t count, uint64_t all)
{
	return count >= CROWDED_PORT_QPS && count * CROWDED_PART >= all;
}

/* Leaves only the paths that may have a crowd, with their suspects not yet counted. */
static int find_suspects(const struct rscope_snapshot *snapshot, struct rscope_hash *paths)
{
	struct path *path;

	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow =
			rscope_flow_in_turn(snapshot, i, offsetof(struct rscope_flow, stuck));

		if (!has_telling_port(flow))
			continue;
		path = rscope_hash_find_or_add(paths,
					       &(struct rscope_key){ flow->src, flow->dst, 0, 0 });
		if (!path)
			return -ENOMEM;
		vote(path, flow->origin.src_port);
	}
	rscope_hash_for_each(path, paths) {
		bool possible = false;

		for (int i = 0; i < CROWDED_PART; i++) {
			possible |=
				is_crowd(path->suspects[i].count + path->cancellations, path->qps);
			path->suspects[i].count = 0;
		}
		if (!possible)
			rscope_hash_remove(paths, path);
	}
	return 0;
}

static struct port_users *users_of(const struct rscope_hash *paths, const struct rscope_flow *flow,
				   struct path **path)
{
	*path = rscope_hash_find(paths, &(struct rscope_key){ flow->src, flow->dst, 0, 0 });
	return *path && has_telling_port(flow) ? suspect_of(*path, flow->origin.src_port) : NULL;
}

static void explain_crowd(struct rscope_finding *finding, uint16_t port, uint64_t count,
			  uint64_t all)
{
	rscope_cite(finding, "src_port", port);
	rscope_cite(finding, "qps", count);
	rscope_say(finding,
		   "%" PRIu64 " of %" PRIu64
		   " QPs use UDP source port %u, so ECMP and bonds put them all on one path.",
		   count, all, port);
}

static int name_crowd(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind,
		      const struct path *path, struct port_users *users,
		      const struct rscope_flow *flow)
{
	struct rscope_finding *finding;

	if (!users->finding) {
		finding = rscope_add_finding(snapshot, kind);
		if (!finding)
			return -ENOMEM;
		users->finding = snapshot->findings.count;
		finding->began_ns = flow->tally.first_ns;
		rscope_name_hosts(finding, &flow->src, &flow->dst, false);
		explain_crowd(finding, users->port, users->count, path->qps);
		rscope_cite(finding, rscope_metrics[RSCOPE_FRAMES].name, users->frames);
	}
	rscope_name_flow(&snapshot->findings.items[users->finding - 1], flow);
	return 0;
}

static int find_crowds_of_flows(struct rscope_snapshot *snapshot,
				const struct rscope_finding_kind *kind)
{
	const struct rscope_flow **flows = snapshot->flows.items;
	struct port_users *users;
	struct rscope_hash paths;
	struct path *path;
	int err;

	rscope_hash_init(&paths, sizeof(*path));
	err = find_suspects(snapshot, &paths);
	for (size_t i = 0; i < snapshot->flows.count && paths.count && !err; i++) {
		users = users_of(&paths, flows[i], &path);
		if (!users)
			continue;
		users->count++;
		users->frames += rscope_flow_count(flows[i], RSCOPE_FRAMES);
	}
	for (size_t i = 0; i < snapshot->flows.count && paths.count && !err; i++) {
		users = users_of(&paths, flows[i], &path);
		if (users && is_crowd(users->count, path->qps))
			err = name_crowd(snapshot, kind, path, users, flows[i]);
	}
	rscope_hash_clear(&paths);
	return err;
}

/* This host's QPs towards one peer: all of them, or those on one source port. */
struct local_users {
	uint64_t connected_ns; /* when the latest of them was */
	uint64_t count;	       /* that were there then, since QPs that take turns are no crowd */
	size_t finding;
};

static struct local_users *local_users_of(struct rscope_hash *all, const struct rscope_local_qp *qp,
					  uint16_t port)
{
	return rscope_hash_find_or_add(
		all, &(struct rscope_key){ qp->path.source, qp->peer.address, port, 0 });
}

static int name_local_crowd(struct rscope_snapshot *snapshot,
			    const struct rscope_finding_kind *kind, const struct local_users *path,
			    struct local_users *users, const struct rscope_local_qp *qp)
{
	struct rscope_finding *finding;

	if (!users->finding) {
		finding = rscope_add_finding(snapshot, kind);
		if (!finding)
			return -ENOMEM;
		users->finding = snapshot->findings.count;
		rscope_place_finding(finding, kind, &snapshot->host, qp);
		finding->began_ns = users->connected_ns ?: snapshot->start_ns;
		explain_crowd(finding, qp->path.source_port, users->count, path->count);
		rscope_say(finding, " One is %s, whose flow label is %u.", rscope_qp_text(qp).s,
			   qp->path.flow_label);
	}
	finding = &snapshot->findings.items[users->finding - 1];
	finding->active_ns = rscope_max(finding->active_ns, qp->gone_ns ?: snapshot->now_ns);
	rscope_keep_qp(&finding->qps, qp);
	return 0;
}

enum pass {
	DATING,
	COUNTING,
	NAMING,
	PASSES
};

static int judge_local_qp(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind,
			  struct rscope_hash *all, const struct rscope_local_qp *qp, enum pass pass)
{
	struct local_users *path = local_users_of(all, qp, 0);
	struct local_users *users = local_users_of(all, qp, qp->path.source_port);

	if (!path || !users)
		return -ENOMEM;
	if (pass == DATING) {
		path->connected_ns = rscope_max(path->connected_ns, qp->times.rtr_ns);
		users->connected_ns = rscope_max(users->connected_ns, qp->times.rtr_ns);
	} else if (qp->gone_ns && qp->gone_ns < path->connected_ns) {
		return 0;
	} else if (pass == COUNTING) {
		path->count++;
		users->count++;
	} else if (is_crowd(users->count, path->count)) {
		return name_local_crowd(snapshot, kind, path, users, qp);
	}
	return 0;
}

static int find_shared_ports(struct rscope_snapshot *snapshot,
			     const struct rscope_finding_kind *kind)
{
	int err = find_crowds_of_flows(snapshot, kind);
	struct rscope_hash all;

	rscope_hash_init(&all, sizeof(struct local_users));
	for (int pass = 0; pass < PASSES; pass++)
		rscope_list_for_each(qp, &snapshot->host.qps)
			if (!err && rscope_qp_crosses_ip(qp) && !rscope_is_prober(&qp->owner))
				err = judge_local_qp(snapshot, kind, &all, qp, pass);
	rscope_hash_clear(&all);
	return err;
}

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "shared-source-port",
		.severity = RSCOPE_WARNING,
		.find = find_shared_ports,
		.advice = { "Give each QP its own flow label, or leave the label 0 so that the driver derives a port from the QP numbers. If this is a mirror, check that it does not rewrite the port." },
	},
};

const struct rscope_finding_kinds rscope_source_port_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
