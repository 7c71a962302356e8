// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The rules' advice is for Ethernet. InfiniBand has no ping, DSCP, PFC or UDP ports to check. */
#include <string.h>

#include "findings/rules.h"

#define CHECK_THE_PEER                                                                           \
	"Check that the peer is up, that its port is Active and still has that LID ('ibstat'), " \
	"that the subnet manager runs ('sminfo') and has routes both ways ('ibtracert'), and "   \
	"that both ends are in the same partition (P_Key)."

static const struct {
	const char *id;
	const char *advice;
} replacements[] = {
	{ "no-response", CHECK_THE_PEER
	  " If several hosts are cut off, find the switch that they share ('iblinkinfo'). If only one direction is captured, the answers may just be out of sight." },
	{ "connection-failed", CHECK_THE_PEER
	  " If it sent an MRA, the path works, and its application does not take up connections." },
	{ "large-packets-lost",
	  "Compare the QP's path MTU with NeighborMTU on each port of the path ('ibtracert', 'smpquery portinfo'), and lower it at both ends." },
	{ "packet-loss",
	  "InfiniBand does not drop for want of buffers. Find the path with 'ibtracert', and run 'ibqueryerrors': symbol and receive errors mean a bad cable, and PortXmitDiscards a link that went down or stalled." },
	{ "timeout-retransmit",
	  "If the RTT comes near the QP's ACK timeout, raise the timeout or look for a rising PortXmitWait. Otherwise run 'ibqueryerrors' for errors and discards in both directions: a lost ACK, or a message's lost last packet, brings no NAK. CM messages are also repeated when the peer is too busy to answer." },
	{ "reordering",
	  "Adaptive routing does this, and it costs nothing where the adapters accept packets out of order. If it draws NAKs or resends, move the traffic to a service level without adaptive routing." },
	{ "congestion",
	  "On InfiniBand the marks are FECN bits, and a BECN counts as a CNP. Find the switch port whose PortXmitWait rises ('perfquery'). If many senders share one receiver, spread or limit them; otherwise look for uneven routes." },
	{ "slow-peer",
	  "Unless the peer is simply further away, look for a rising PortXmitWait on the path to it, a link that came up slow or narrow ('iblinkinfo'), or a responder that is short of PCIe bandwidth." },
	{ "capture-loss",
	  "Counts are too low by that much. ibdump drops packets in bursts: have it capture to memory (--mem-mode), or capture a lighter load." },
};

static bool names_a_lid(const struct rscope_text *host)
{
	return !strncmp(host->s, RSCOPE_LID_TEXT, strlen(RSCOPE_LID_TEXT));
}

static bool is_on_infiniband(const struct rscope_finding *finding)
{
	if (finding->flows[0])
		return finding->flows[0]->origin.protocol == RSCOPE_INFINIBAND;
	return names_a_lid(&finding->src) || names_a_lid(&finding->dst);
}

void rscope_advise_for_infiniband(struct rscope_snapshot *snapshot)
{
	rscope_list_for_each(finding, &snapshot->findings) {
		if (!is_on_infiniband(finding))
			continue;
		for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(replacements); i++)
			if (!strcmp(finding->id, replacements[i].id))
				finding->advice = replacements[i].advice;
	}
}
