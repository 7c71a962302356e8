// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/filter.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/verbs/shown.h"

#define ADDRESS_BITS 128
#define IPV4_BITS 32

bool rscope_prefix_contains(const struct rscope_prefix *prefix, const struct rscope_addr *addr)
{
	unsigned int left = prefix->bits;

	for (int i = 0; left; i++) {
		unsigned int bits = rscope_min(left, 32);

		if (ntohl(prefix->addr.words[i] ^ addr->words[i]) >> (32 - bits))
			return false;
		left -= bits;
	}
	return true;
}

bool rscope_prefix_parse(const char *text, struct rscope_prefix *prefix)
{
	const char *slash = strchrnul(text, '/');
	char address[INET6_ADDRSTRLEN + 1], *end;
	unsigned long width = ADDRESS_BITS, bits;
	__be32 ipv4;

	snprintf(address, sizeof(address), "%.*s", (int)(slash - text), text);
	if (inet_pton(AF_INET, address, &ipv4) == 1) {
		rscope_addr_set_ipv4(&prefix->addr, ipv4);
		width = IPV4_BITS;
	} else if (inet_pton(AF_INET6, address, &prefix->addr) != 1) {
		return false;
	}
	prefix->bits = ADDRESS_BITS;
	if (!*slash)
		return true;
	bits = strtoul(slash + 1, &end, 10);
	prefix->bits -= width - bits;
	return isdigit((unsigned char)slash[1]) && !*end && bits <= width;
}

bool rscope_hosts_parse(const char *text, struct rscope_prefix *prefix)
{
	unsigned long lid;
	char *end;

	if (strncasecmp(text, RSCOPE_LID_TEXT, strlen(RSCOPE_LID_TEXT)) != 0)
		return rscope_prefix_parse(text, prefix);
	text += strlen(RSCOPE_LID_TEXT);
	lid = strtoul(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	rscope_addr_set_lid(&prefix->addr, lid);
	prefix->bits = ADDRESS_BITS;
	return isdigit((unsigned char)*text) && !*end && lid <= UINT16_MAX;
}

bool rscope_filter_is_set(const struct rscope_filter *filter)
{
	return filter->host_count || filter->qpn_count || filter->protocols ||
	       rscope_filter_names_owners(filter);
}

bool rscope_filter_names_owners(const struct rscope_filter *filter)
{
	return filter->pid_count || filter->whose.job_count || filter->whose.pod_count;
}

static bool is_pod(const struct rscope_owner *owner, const char *pod)
{
	size_t length = strcspn(pod, "/");

	if (!pod[length])
		return !strcmp(pod, owner->pod);
	return strlen(owner->pod_namespace) == length &&
	       !strncmp(pod, owner->pod_namespace, length) &&
	       !strcmp(pod + length + 1, owner->pod_name);
}

static bool owner_passes(const struct rscope_filter *filter, const struct rscope_owner *owner)
{
	const struct rscope_job_filter *whose = &filter->whose;
	bool pid = !filter->pid_count, job = !whose->job_count, pod = !whose->pod_count;

	for (size_t i = 0; owner && i < filter->pid_count; i++)
		pid |= filter->pids[i] == owner->pid;
	for (size_t i = 0; owner && i < whose->job_count; i++)
		job |= !strcmp(whose->jobs[i], owner->job);
	for (size_t i = 0; owner && i < whose->pod_count; i++)
		pod |= is_pod(owner, whose->pods[i]);
	return pid && job && pod;
}

bool rscope_filters_are_equal(const struct rscope_filter *a, const struct rscope_filter *b)
{
	return a->host_count == b->host_count && a->qpn_count == b->qpn_count &&
	       a->protocols == b->protocols && a->pid_count == b->pid_count &&
	       !memcmp(a->pids, b->pids, a->pid_count * sizeof(*a->pids)) &&
	       !memcmp(&a->whose, &b->whose, sizeof(a->whose)) &&
	       !memcmp(a->hosts, b->hosts, a->host_count * sizeof(*a->hosts)) &&
	       !memcmp(a->qpns, b->qpns, a->qpn_count * sizeof(*a->qpns));
}

static bool passes(const struct rscope_filter *filter, const struct rscope_key *hosts, uint32_t qpn,
		   uint32_t other_qpn, uint8_t protocol)
{
	bool host_matches = !filter->host_count, qpn_matches = !filter->qpn_count;

	for (size_t i = 0; i < filter->host_count; i++)
		host_matches |= rscope_prefix_contains(&filter->hosts[i], &hosts->src) ||
				rscope_prefix_contains(&filter->hosts[i], &hosts->dst);
	for (size_t i = 0; i < filter->qpn_count; i++)
		qpn_matches |= filter->qpns[i] == qpn || filter->qpns[i] == other_qpn;
	return host_matches && qpn_matches &&
	       (!filter->protocols || filter->protocols >> protocol & 1);
}

bool rscope_filter_passes(const struct rscope_filter *filter, const struct rscope_flow *flow)
{
	struct rscope_key hosts = rscope_flow_hosts(flow);

	return passes(filter, &hosts, flow->src_qpn, flow->dst_qpn, flow->origin.protocol) &&
	       (owner_passes(filter, flow->owner) || owner_passes(filter, flow->ends.peer_owner));
}

bool rscope_filter_passes_setup(const struct rscope_filter *filter, const struct rscope_key *hosts,
				const struct rscope_handshake *handshake)
{
	return passes(filter, hosts, handshake->qpn ?: RSCOPE_NO_QPN,
		      handshake->peer_qpn ?: RSCOPE_NO_QPN, handshake->protocol) &&
	       owner_passes(filter, NULL);
}

static uint8_t protocol_of(const struct rscope_host *host, const struct rscope_local_qp *qp)
{
	const struct rscope_port *port = rscope_port_of_qp(host, qp);

	if (port && port->fabric == RSCOPE_ON_IWARP)
		return RSCOPE_IWARP;
	if (port ? port->fabric == RSCOPE_ON_INFINIBAND : rscope_addr_is_lid(&qp->peer.address))
		return RSCOPE_INFINIBAND;
	for (size_t i = 0; port && qp->path.has_grh && i < port->gids.count; i++)
		if (port->gids.items[i].index == qp->path.gid_index &&
		    strstr(port->gids.items[i].type, "v1"))
			return RSCOPE_ROCE_V1;
	return RSCOPE_ROCE_V2;
}

bool rscope_filter_passes_qp(const struct rscope_filter *filter, const struct rscope_host *host,
			     const struct rscope_local_qp *qp)
{
	struct rscope_key hosts = { .src = qp->path.source, .dst = qp->peer.address };

	return passes(filter, &hosts, qp->qpn ?: RSCOPE_NO_QPN, qp->remote_qpn ?: RSCOPE_NO_QPN,
		      protocol_of(host, qp)) &&
	       (owner_passes(filter, &qp->owner) || owner_passes(filter, qp->ends.peer_owner));
}

static bool attempts_pass(const struct rscope_filter *filter, const struct rscope_host *host,
			  const struct rscope_attempts *attempts)
{
	struct rscope_local_qp qp = { .port = attempts->port,
				      .qpn = attempts->qpn,
				      .peer = attempts->peer,
				      .owner = attempts->owner,
				      .ends.host = attempts->host };

	memcpy(qp.device, attempts->device, sizeof(qp.device));
	return rscope_filter_passes_qp(filter, host, &qp);
}

void rscope_filter_host(const struct rscope_filter *filter, struct rscope_host *host)
{
	size_t qps = 0, verbs = 0, connects = 0, processes = 0;

	if (!rscope_filter_is_set(filter))
		return;
	rscope_list_for_each(qp, &host->qps)
		if (rscope_filter_passes_qp(filter, host, qp))
			host->qps.items[qps++] = *qp;
	rscope_list_for_each(verb, &host->failed_verbs)
		if (attempts_pass(filter, host, &verb->attempts))
			host->failed_verbs.items[verbs++] = *verb;
	rscope_list_for_each(connect, &host->failed_connects)
		if (attempts_pass(filter, host, &connect->attempts))
			host->failed_connects.items[connects++] = *connect;
	rscope_list_for_each(process, &host->processes)
		if (owner_passes(filter, &process->owner))
			host->processes.items[processes++] = *process;
	host->processes.count = processes;
	host->qps.count = qps;
	host->failed_verbs.count = verbs;
	host->failed_connects.count = connects;
}

/* A finding names only its first few flows and QPs. The rest are like those. */
static bool may_have_unnamed(const struct rscope_snapshot *snapshot,
			     const struct rscope_finding *finding)
{
	for (size_t i = 0; finding->flow_count > RSCOPE_FINDING_FLOWS && i < snapshot->flows.count;
	     i++) {
		struct rscope_key hosts = rscope_flow_hosts(snapshot->flows.items[i]);

		if ((!*finding->src.s || !strcmp(finding->src.s, rscope_addr_text(&hosts.src).s)) &&
		    (!*finding->dst.s || !strcmp(finding->dst.s, rscope_addr_text(&hosts.dst).s)))
			return true;
	}
	for (size_t i = 0; finding->qps.count > RSCOPE_FINDING_QPS && i < snapshot->host.qps.count;
	     i++) {
		const struct rscope_local_qp *qp = &snapshot->host.qps.items[i];

		if (qp->ends.host == finding->host && rscope_qp_is_troubled(qp) &&
		    (!rscope_owner_is_known(&finding->owner) ||
		     rscope_is_same_job(&finding->owner, &qp->owner)))
			return true;
	}
	return false;
}

static bool finding_passes(const struct rscope_filter *filter,
			   const struct rscope_snapshot *snapshot,
			   const struct rscope_finding *finding)
{
	for (int i = 0; i < RSCOPE_FINDING_FLOWS && finding->flows[i]; i++)
		if (rscope_filter_passes(filter, finding->flows[i]))
			return true;
	for (size_t i = 0; i < rscope_named_count(&finding->qps); i++)
		if (rscope_filter_passes_qp(filter, &snapshot->host, &finding->qps.first[i]))
			return true;
	/* A link is everybody's, whoever's QPs went with it. */
	if (!finding->flows[0] && !strncmp(finding->id, "link-", strlen("link-")) &&
	    !rscope_owner_is_known(&finding->owner))
		return true;
	if (finding->flows[0] || finding->qps.count)
		return may_have_unnamed(snapshot, finding);
	if (!rscope_owner_is_known(&finding->owner))
		return true;
	rscope_list_for_each(verb, &snapshot->host.failed_verbs)
		if (rscope_is_same_job(&verb->attempts.owner, &finding->owner))
			return true;
	rscope_list_for_each(connect, &snapshot->host.failed_connects)
		if (rscope_is_same_job(&connect->attempts.owner, &finding->owner))
			return true;
	return owner_passes(filter, &finding->owner) && !filter->host_count && !filter->qpn_count;
}

void rscope_filter_findings(const struct rscope_filter *filter, struct rscope_snapshot *snapshot)
{
	size_t kept = 0;

	if (!rscope_filter_is_set(filter))
		return;
	rscope_list_for_each(finding, &snapshot->findings)
		if (finding_passes(filter, snapshot, finding))
			snapshot->findings.items[kept++] = *finding;
	snapshot->findings.count = kept;
}

static void warn_once(struct rscope_snapshot *snapshot, const char *text)
{
	rscope_list_for_each(warning, &snapshot->warnings)
		if (!strcmp(warning->text, text))
			return;
	rscope_snapshot_warn(snapshot, "%s", text);
}

static bool has_chosen_owner(const struct rscope_filter *filter,
			     const struct rscope_snapshot *snapshot)
{
	bool found = false;

	rscope_list_for_each(qp, &snapshot->host.qps)
		found |= owner_passes(filter, &qp->owner);
	rscope_list_for_each(flow, &snapshot->flows)
		found |= owner_passes(filter, (*flow)->owner) ||
			 owner_passes(filter, (*flow)->ends.peer_owner);
	rscope_list_for_each(process, &snapshot->host.processes)
		found |= owner_passes(filter, &process->owner);
	rscope_list_for_each(finding, &snapshot->findings)
		found |= owner_passes(filter, &finding->owner);
	return found;
}

void rscope_note_filter_limits(const struct rscope_filter *filter, struct rscope_snapshot *snapshot)
{
	bool only_counted = false;

	rscope_list_for_each(port, &snapshot->host.ports)
		only_counted |= !port->watched;
	if (only_counted && rscope_filter_is_set(filter))
		warn_once(
			snapshot,
			"the filter cannot apply to ports' counters, which count all traffic together; they are shown whole, as are the findings that rest on them alone");
	if (!rscope_filter_names_owners(filter))
		return;
	if (!snapshot->host.present)
		warn_once(
			snapshot,
			"--job, --pid and --pod cannot apply, since this agent read a capture and knew no owners; select by --host or --qp");
	else if (*snapshot->host.owners_missing && !snapshot->host.qps.count)
		warn_once(
			snapshot,
			"--job, --pid and --pod cannot apply, since the owners of QPs could not be read; select by --host or --qp");
	else if (snapshot->ended && !has_chosen_owner(filter, snapshot))
		warn_once(
			snapshot,
			"no QP belongs to that job, process or pod, so the report says nothing of it; leave the filter out to see who has QPs");
}
