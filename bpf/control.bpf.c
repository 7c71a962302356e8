// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What 'agent --control' puts on an interface: a program each way, so a packet is parsed once. */
#include <linux/bpf.h>
#include <linux/pkt_cls.h>

#include "fan_out.h"
#include "indirect.h"
#include "multicast.h"
#include "pace.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/*
 * tcx takes TC_ACT_STOLEN to mean "go on", and reports a drop to the sender. A redirect to no
 * interface frees the packet and reports success, there and in a filter alike.
 */
RSCOPE_INLINE int steal(void)
{
	return (int)bpf_redirect(0, 0);
}

RSCOPE_INLINE int carry_out(int verdict)
{
	return verdict == TC_ACT_STOLEN ? steal() : verdict;
}

SEC("tc")
int rdmascope_admit(struct __sk_buff *skb)
{
	struct parsed *parsed;

	if (!pacer_state.meters && !indirect_state.resolvers && !replicated_groups)
		return TC_ACT_UNSPEC;
	parsed = parse_outermost(skb_frame(skb), skb->len);
	if (!parsed)
		return TC_ACT_UNSPEC;
	if (is_rc_response(&parsed->packet) || parsed->packet.kind == RSCOPE_ROCE_CONGESTION)
		return carry_out(merge_response(skb, parsed));
	if (!is_rc_request(&parsed->packet))
		return TC_ACT_UNSPEC;
	if (pacer_state.meters)
		meter_request(&parsed->packet);
	if (indirect_state.resolvers && resolve_write(skb, parsed))
		return TC_ACT_SHOT;
	return carry_out(replicate(skb, parsed));
}

SEC("tc")
int rdmascope_pace(struct __sk_buff *skb)
{
	bool pacing = is_pacing();
	struct parsed *parsed;

	if (!pacing && !indirect_state.resolvers && !replicated_groups)
		return TC_ACT_UNSPEC;
	parsed = parse_outermost(skb_frame(skb), skb->len);
	if (!parsed)
		return TC_ACT_UNSPEC;
	if (is_rc_request(&parsed->packet) && replicate(skb, parsed) != TC_ACT_UNSPEC)
		return steal();
	if (indirect_state.resolvers && is_rc_response(&parsed->packet))
		follow_answer(&parsed->packet);
	if (pacing)
		pace(skb, &parsed->packet);
	return TC_ACT_UNSPEC;
}
