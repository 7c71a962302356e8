// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "takers.h"

#include <string.h>
#include <strings.h>

#include "../common/command.h"
#include "model/names.h"
#include "options/values.h"
#include "util/clock.h"
#include "util/when.h"

/* Nobody means thirty years from the start; it is a time as 'date +%s' or 'tcpdump -tt' give it. */
#define EPOCH_LIKE_NS (1000000000 * RSCOPE_SECOND)

static bool parse_host(const char *text, struct rscope_addr *address)
{
	struct rscope_prefix prefix;

	if (strchr(text, '/') || !rscope_prefix_parse(text, &prefix))
		return false;
	*address = prefix.addr;
	return !rscope_addr_is_unspecified(address);
}

bool take_host(const struct option_spec *spec, void *target, const char *text)
{
	return parse_host(text, target);
}

bool take_peer(const struct option_spec *spec, void *target, const char *text)
{
	return !strchr(text, '/') && rscope_prefix_parse(text, target);
}

bool take_prefix(const struct option_spec *spec, void *target, const char *text)
{
	struct rscope_prefix *prefix = target;

	return rscope_prefix_parse(text, prefix) && prefix->bits;
}

bool take_time(const struct option_spec *spec, void *target, const char *text)
{
	struct rscope_moment *moment = target;

	moment->kind = RSCOPE_ABSOLUTE;
	if (*text == '@')
		return rscope_span_parse(text + 1, &moment->ns);
	if (!rscope_span_parse(text + (*text == '+'), &moment->ns))
		return rscope_when_parse(text, rscope_clock(CLOCK_REALTIME), &moment->ns);
	if (moment->ns < EPOCH_LIKE_NS)
		moment->kind = RSCOPE_RELATIVE;
	return true;
}

bool take_ack_timeout(const struct option_spec *spec, void *target, const char *text)
{
	uint64_t *ns = target;
	uint64_t exponent;

	if (parse_number(text, SHORTEST_ACK_TIMEOUT, 31, &exponent)) {
		*ns = RSCOPE_ACK_TIMEOUT_NS(exponent);
		return true;
	}
	/* Any other whole number could be meant as either. */
	return text[strspn(text, "0123456789")] && rscope_span_parse(text, ns) &&
	       *ns >= RSCOPE_ACK_TIMEOUT_NS(SHORTEST_ACK_TIMEOUT);
}

bool take_hook(const struct option_spec *spec, void *target, const char *text)
{
	struct rscope_hook_options *hooks = target;

	hooks->xdp = !strcasecmp(text, "xdp");
	hooks->clsact = !strcasecmp(text, "clsact");
	return hooks->xdp || hooks->clsact || !strcasecmp(text, "tc");
}

bool take_evict(const struct option_spec *spec, void *target, const char *text)
{
	struct rscope_group_plan *plan = target;

	return plan->flags |= RSCOPE_PLAN_EVICTS;
}

bool add_name(const struct option_spec *spec, void *target, const char *text)
{
	const char **name = rscope_list_add((name_list *)target);

	return name && take_text(spec, name, text);
}

bool add_host(const struct option_spec *spec, void *target, const char *text)
{
	struct rscope_filter *filter = target;

	return filter->host_count < RSCOPE_FILTER_TERMS &&
	       rscope_hosts_parse(text, &filter->hosts[filter->host_count++]);
}

bool add_qp(const struct option_spec *spec, void *target, const char *text)
{
	struct rscope_filter *filter = target;
	uint64_t qpn;

	if (filter->qpn_count == RSCOPE_FILTER_TERMS ||
	    !parse_number(text, 0, RSCOPE_24_BITS, &qpn))
		return false;
	filter->qpns[filter->qpn_count++] = qpn;
	return true;
}

static bool copy_term(char *term, size_t size, const char *text)
{
	return *text && (size_t)snprintf(term, size, "%s", text) < size;
}

bool add_job(const struct option_spec *spec, void *target, const char *text)
{
	struct rscope_job_filter *whose = &((struct rscope_filter *)target)->whose;

	return whose->job_count < RSCOPE_FILTER_TERMS &&
	       copy_term(whose->jobs[whose->job_count++], sizeof(*whose->jobs), text);
}

bool add_pod(const struct option_spec *spec, void *target, const char *text)
{
	struct rscope_job_filter *whose = &((struct rscope_filter *)target)->whose;

	return whose->pod_count < RSCOPE_FILTER_TERMS && *text != '/' &&
	       copy_term(whose->pods[whose->pod_count++], sizeof(*whose->pods), text);
}

bool add_pid(const struct option_spec *spec, void *target, const char *text)
{
	struct rscope_filter *filter = target;
	uint64_t pid;

	if (filter->pid_count == RSCOPE_FILTER_TERMS || !parse_number(text, 1, INT32_MAX, &pid))
		return false;
	filter->pids[filter->pid_count++] = pid;
	return true;
}

bool add_protocol(const struct option_spec *spec, void *target, const char *text)
{
	struct rscope_filter *filter = target;
	unsigned int bits = 0;

	if (!strcasecmp(text, "roce"))
		bits = 1 << RSCOPE_ROCE_V1 | 1 << RSCOPE_ROCE_V2;
	for (int protocol = 0; protocol < RSCOPE_PROTOCOLS; protocol++)
		if (!strcasecmp(text, rscope_protocol_name(protocol)))
			bits = 1 << protocol;
	filter->protocols |= bits;
	return bits;
}

bool add_iwarp_port(const struct option_spec *spec, void *target, const char *text)
{
	struct rscope_engine_options *engine = target;
	uint64_t port;

	if (engine->iwarp_port_count == RSCOPE_MAX_IWARP_PORTS ||
	    !parse_number(text, 1, UINT16_MAX, &port))
		return false;
	engine->iwarp_ports[engine->iwarp_port_count++] = port;
	return true;
}

static bool parse_field(char **fields, uint64_t lowest, uint64_t highest, uint64_t *number)
{
	return parse_number(strsep(fields, ",") ?: "", lowest, highest, number);
}

/* Without a buffer, *@bytes is 0. */
static bool parse_member(const char *text, struct rscope_member_plan *member, uint64_t *bytes)
{
	uint64_t qpn, psn, rkey = 0, base = 0;
	char copy[256], *via = copy, *fields;

	*bytes = 0;
	if (snprintf(copy, sizeof(copy), "%s", text) >= (int)sizeof(copy))
		return false;
	fields = strsep(&via, "@");
	if ((via && !parse_host(via, &member->via)) ||
	    !parse_host(strsep(&fields, ","), &member->address) ||
	    !parse_field(&fields, RSCOPE_CM_QPN + 1, RSCOPE_24_BITS, &qpn) ||
	    !parse_field(&fields, 0, RSCOPE_24_BITS, &psn))
		return false;
	if (fields &&
	    !(parse_field(&fields, 0, UINT32_MAX, &rkey) &&
	      parse_field(&fields, 0, UINT64_MAX, &base) && parse_size(fields ?: "", bytes) &&
	      *bytes && *bytes - 1 <= UINT64_MAX - base))
		return false;
	member->qpn = qpn;
	member->psn = psn;
	member->rkey = rkey;
	member->base = base;
	return true;
}

bool add_member(const struct option_spec *spec, void *target, const char *text)
{
	struct new_group *group = target;
	struct rscope_group_plan *plan = &group->plan;
	uint64_t bytes;

	if (plan->member_count == RSCOPE_MAX_MEMBERS ||
	    !parse_member(text, &plan->members[plan->member_count], &bytes))
		return false;
	plan->length = plan->member_count++ ? rscope_min(plan->length, bytes) : bytes;
	group->buffers += bytes > 0;
	return true;
}

bool take_mtu(const struct option_spec *spec, void *target, const char *text)
{
	const struct option_spec range = { .target.size = sizeof(uint16_t),
					   .lowest = 256,
					   .highest = 4096 };

	return take_number(&range, target, text) && __builtin_popcount(*(uint16_t *)target) == 1;
}

bool add_source_port(const struct option_spec *spec, void *target, const char *text)
{
	const struct option_spec range = { .target.size = sizeof(uint16_t),
					   .lowest = RSCOPE_FIRST_SOURCE_PORT,
					   .highest = UINT16_MAX };
	struct rscope_case_values *ports = target;

	return ports->count < RSCOPE_MOST_CASES &&
	       take_number(&range, &ports->values[ports->count++], text);
}
