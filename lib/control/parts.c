// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/parts.h"

#include <endian.h>
#include <stdio.h>
#include <sys/stat.h>

#include "host/cache/size.h"
#include "util/clock.h"

/* A longer silence would be safe, but would leave a QP deaf to a higher rate for that long. */
#define LONGEST_PATIENCE_NS RSCOPE_SECOND

int rscope_parts_open(struct rscope_control_parts *parts,
		      const struct rscope_control_options *options, struct rscope_error *error)
{
	const char *path = rscope_control_path(options->socket_path);
	struct rscope_error later;
	int err, channel_err, quota_err;

	/* Half, which leaves the rest for the round trip and for a timer that is early. */
	parts->links.patience_ns = rscope_min(options->ack_timeout_ns / 2, LONGEST_PATIENCE_NS);
	parts->links.keeps_relief = true;
	snprintf(parts->socket_path, sizeof(parts->socket_path), "%s", path);
	parts->links.manage_qdisc = options->manage_qdisc;
	parts->links.xdp_fan_out = options->xdp_fan_out;
	parts->limits.links = &parts->links;
	parts->limits.ack_timeout_ns = options->ack_timeout_ns;
	rscope_inflows_init(&parts->inflows, &parts->links, &parts->channel,
			    options->budget ?: rscope_default_budget(), options->dry_run);
	rscope_outflows_init(&parts->outflows, &parts->links, &parts->channel, options->dry_run);
	rscope_offers_init(&parts->offers, &parts->links);
	rscope_replicas_init(&parts->replicas, &parts->links);
	rscope_groups_init(&parts->groups, &parts->replicas, &parts->channel,
			   &options->group_range);
	if (!strcmp(path, RSCOPE_CONTROL_SOCKET))
		mkdir(RSCOPE_AGENT_FOLDER, 0755);
	/* These are opened whatever happens, so that all can be closed. */
	err = rscope_clients_open(&parts->clients, path, options->readers, &rscope_request_ops,
				  parts, error);
	channel_err = rscope_channel_open(&parts->channel, options->key_path, options->port,
					  err ? &later : error);
	err = err ?: channel_err;
	quota_err = rscope_table_quota_open(&parts->table_quota, err ? &later : error);
	return err ?: quota_err ?: rscope_misses_open(&parts->misses, options->llc_misses, error);
}

/* The last agent's programs are needed until the owners of its offers have repeated them. */
static void dismiss_relief_if_done(struct rscope_control_parts *parts, uint64_t now_ns)
{
	if (!parts->links.keeps_relief ||
	    (parts->offers.awaited.count && now_ns < parts->groups.relieved_until_ns))
		return;
	rscope_hash_clear(&parts->offers.awaited);
	rscope_links_dismiss_relief(&parts->links);
}

void rscope_parts_take_over(struct rscope_control_parts *parts)
{
	uint64_t now_ns = rscope_clock(CLOCK_MONOTONIC);
	struct rscope_handover handover;

	/* A group's packets come to these programs from the moment that it is restored. */
	if (parts->links.programs)
		rscope_programs_renew(parts->links.programs, now_ns);
	if (!rscope_handover_open(&handover, parts->socket_path, now_ns))
		return;
	rscope_offers_restore(&parts->offers, &handover);
	rscope_replicas_restore(&parts->replicas, &handover);
	rscope_groups_restore(&parts->groups, &handover);
	rscope_handover_close(&handover);
}

void rscope_parts_hand_over(struct rscope_control_parts *parts)
{
	uint64_t until_ns = rscope_clock(CLOCK_MONOTONIC) + RSCOPE_RELIEF_NS;
	bool needs_relief = parts->offers.all.count || parts->replicas.all.count;
	struct rscope_handover handover;

	/* If it cannot be written, they end here, and their owners are told. */
	if ((!needs_relief && !parts->groups.all.count) ||
	    rscope_handover_create(&handover, parts->socket_path, until_ns))
		return;
	rscope_offers_hand_over(&parts->offers, &handover);
	rscope_replicas_save(&parts->replicas, &parts->channel, &handover);
	rscope_groups_hand_over(&parts->groups, &handover);
	rscope_handover_close(&handover);
	if (needs_relief)
		rscope_links_leave_relief(&parts->links, until_ns);
}

void rscope_parts_close(struct rscope_control_parts *parts)
{
	rscope_clients_close(&parts->clients);
	rscope_groups_free(&parts->groups);
	rscope_replicas_free(&parts->replicas);
	rscope_channel_close(&parts->channel);
	rscope_inflows_free(&parts->inflows);
	rscope_outflows_free(&parts->outflows);
	rscope_offers_free(&parts->offers);
	rscope_table_quota_close(&parts->table_quota);
	free(parts->limits.all.items);
	rscope_links_close(&parts->links);
}

void rscope_parts_receive(struct rscope_control_parts *parts,
			  const struct rscope_peer_message *message, uint64_t now_ns)
{
	struct rscope_peer_message status;

	switch (be32toh(message->kind)) {
	case RSCOPE_PEER_GRANT:
		rscope_outflows_take_grant(&parts->outflows, message, now_ns);
		break;
	case RSCOPE_PEER_RECEIPT:
		rscope_inflows_take_receipt(&parts->inflows, message, now_ns);
		break;
	case RSCOPE_PEER_ORDER:
		rscope_replicas_apply_order(&parts->replicas, message, &status, now_ns);
		rscope_channel_send(&parts->channel, &status, 0);
		break;
	case RSCOPE_PEER_READMIT:
		rscope_replicas_readmit(&parts->replicas, message, &status);
		rscope_channel_send(&parts->channel, &status, 0);
		break;
	case RSCOPE_PEER_ASK_CONSENT:
		rscope_give_consent(&parts->channel, message);
		break;
	case RSCOPE_PEER_STATUS:
	case RSCOPE_PEER_CONSENT:
	case RSCOPE_PEER_READMITTED:
		rscope_groups_hear(&parts->groups, message, now_ns);
		break;
	}
}

void rscope_parts_housekeeping(struct rscope_control_parts *parts, uint64_t now_ns)
{
	if (parts->links.programs) {
		rscope_programs_renew(parts->links.programs, now_ns);
		rscope_pacer_sweep(parts->links.programs, now_ns);
		rscope_links_keep_in_front(&parts->links);
	}
	dismiss_relief_if_done(parts, now_ns);
	rscope_limits_judge(&parts->limits, now_ns);
	rscope_outflows_sweep(&parts->outflows, now_ns);
	rscope_channel_sweep(&parts->channel, now_ns);
	rscope_offers_sweep(&parts->offers);
	rscope_replicas_sweep(&parts->replicas, now_ns);
	rscope_closer_sweep(&parts->clients.listener.closer);
	rscope_audit_enrolments(parts);
}

int rscope_parts_report(struct rscope_control_parts *parts, struct rscope_control *control)
{
	const struct rscope_programs *programs = parts->links.programs;

	control->present = true;
	control->dry_run = parts->inflows.dry_run;
	control->channel = parts->channel.fd >= 0;
	control->ack_timeout_ns = parts->limits.ack_timeout_ns;
	snprintf(control->llc_missing, sizeof(control->llc_missing), "%s", parts->misses.missing);
	control->counts[RSCOPE_MESSAGES_FORGED] = parts->channel.forged;
	control->counts[RSCOPE_MESSAGES_REPLAYED] = parts->channel.replayed;
	control->counts[RSCOPE_UNPACED_PACKETS] = programs ? rscope_pacer_unpaced(programs) : 0;
	control->counts[RSCOPE_QDISC_DROPS] = parts->links.fq_drops;
	return rscope_limits_report(&parts->limits, control)   ?:
	       rscope_inflows_report(&parts->inflows, control) ?:
	       rscope_outflows_report(&parts->outflows, control) ?:
 rscope_offers_report(&parts->offers, control) ?:
 rscope_groups_export(&parts->groups, control);
}
