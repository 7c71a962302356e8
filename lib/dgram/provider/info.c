// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * fi_getinfo(). It offers one local address, because Open MPI would deal several out among its
 * ranks, whether or not they can reach each other.
 */
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "dgram/provider/provider.h"
#include "dgram/socket.h"

#define REACH (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define DIRECTIONS (FI_SEND | FI_RECV)

/* A program has these only if it asks for them. */
#define RECEIVE_OPTIONS (FI_DIRECTED_RECV | FI_SOURCE)

/* Each of the 64 bits is a field of its own. */
#define ANY_TAG_FORMAT 0xaaaaaaaaaaaaaaaaULL

/* What a type of endpoint can do. */
struct service {
	enum fi_ep_type type;
	uint64_t interfaces;
	uint64_t options;
	uint64_t send_flags;
	uint64_t order;
	size_t inject_bytes;
	size_t message_bytes;
	size_t data_bytes;
	size_t queue_size;
	enum fi_progress progress;
};

static const struct service services[] = {
	{ .type = FI_EP_RDM,
	  .interfaces = FI_MSG | FI_TAGGED,
	  .options = RECEIVE_OPTIONS,
	  .send_flags = FI_COMPLETION | FI_INJECT | DIWARP_PROMISES,
	  .order = FI_ORDER_SAS,
	  .inject_bytes = RDM_COPIED_BYTES,
	  .message_bytes = SSIZE_MAX,
	  .data_bytes = sizeof(uint64_t),
	  /* Only memory bounds its queues, so this is for programs that size theirs by it. */
	  .queue_size = 16 * DIWARP_QUEUE_SIZE,
	  .progress = FI_PROGRESS_AUTO },
	{ .type = FI_EP_DGRAM,
	  .interfaces = FI_MSG,
	  .send_flags = FI_COMPLETION | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE,
	  .message_bytes = RSCOPE_DGRAM_MAX_MESSAGE,
	  .queue_size = DIWARP_QUEUE_SIZE,
	  .progress = FI_PROGRESS_MANUAL },
};

struct ends {
	union rscope_dgram_address source;
	union rscope_dgram_address destination;
	char interface[IF_NAMESIZE];
	sa_family_t family; /* that was asked for, if any */
};

static bool has_caps(const struct service *service, uint64_t caps)
{
	return !(caps & ~(service->interfaces | service->options | DIRECTIONS | REACH));
}

static bool tx_suits(const struct service *service, const struct fi_tx_attr *tx)
{
	return !tx || (has_caps(service, tx->caps) && !(tx->op_flags & ~service->send_flags) &&
		       !(tx->msg_order & ~service->order) &&
		       (!tx->comp_order || service->type == FI_EP_DGRAM) &&
		       tx->inject_size <= service->inject_bytes && tx->iov_limit <= 1 &&
		       !tx->rma_iov_limit && tx->size <= service->queue_size);
}

static bool rx_suits(const struct service *service, const struct fi_rx_attr *rx)
{
	return !rx || (has_caps(service, rx->caps) && !(rx->op_flags & ~FI_COMPLETION) &&
		       !(rx->msg_order & ~service->order) && !rx->comp_order &&
		       rx->iov_limit <= 1 && rx->size <= service->queue_size);
}

static bool suits(const struct service *service, const struct fi_info *hints)
{
	const struct fi_domain_attr *domain = hints->domain_attr;
	const struct fi_fabric_attr *fabric = hints->fabric_attr;
	const struct fi_ep_attr *ep = hints->ep_attr;

	if (ep &&
	    ((ep->type && ep->type != service->type) || ep->max_msg_size > service->message_bytes ||
	     ep->tx_ctx_cnt > 1 || ep->rx_ctx_cnt > 1))
		return false;
	if (domain &&
	    ((domain->data_progress == FI_PROGRESS_AUTO && service->progress != FI_PROGRESS_AUTO) ||
	     domain->cq_data_size > service->data_bytes || domain->caps & ~REACH))
		return false;
	if (fabric && fabric->name && strcmp(fabric->name, diwarp_provider.name) != 0)
		return false;
	return has_caps(service, hints->caps) && hints->addr_format <= FI_SOCKADDR_IN6 &&
	       tx_suits(service, hints->tx_attr) && rx_suits(service, hints->rx_attr);
}

static bool resolve(const char *node, const char *service, int flags, sa_family_t family,
		    union rscope_dgram_address *address)
{
	struct addrinfo wanted = { .ai_flags = flags,
				   .ai_family = family,
				   .ai_socktype = SOCK_DGRAM };
	struct addrinfo *found;

	if (getaddrinfo(node, service, &wanted, &found))
		return false;
	diwarp_take_address(address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return true;
}

static bool same_host(const union rscope_dgram_address *a, const union rscope_dgram_address *b)
{
	if (a->any.sa_family != b->any.sa_family)
		return false;
	return a->any.sa_family == AF_INET
		       ? a->ipv4.sin_addr.s_addr == b->ipv4.sin_addr.s_addr
		       : IN6_ARE_ADDR_EQUAL(&a->ipv6.sin6_addr, &b->ipv6.sin6_addr);
}

static bool names_a_host(const union rscope_dgram_address *address)
{
	return address->any.sa_family &&
	       !same_host(address,
			  &(union rscope_dgram_address){ .any.sa_family = address->any.sa_family });
}

/* 0 if it will not do. Others can reach a real interface, and more of them by IPv4. */
static int merit(const struct ifaddrs *candidate, const union rscope_dgram_address *address,
		 const struct ends *ends, const char *interface)
{
	bool ipv4 = address->any.sa_family == AF_INET;

	if (!(candidate->ifa_flags & IFF_UP) ||
	    (interface && strcmp(interface, candidate->ifa_name) != 0) ||
	    (ends->family && ends->family != address->any.sa_family))
		return 0;
	if (names_a_host(&ends->source))
		return same_host(&ends->source, address);
	/* A link-local address means nothing to a peer without our interface's number. */
	if (!ipv4 && IN6_IS_ADDR_LINKLOCAL(&address->ipv6.sin6_addr))
		return 0;
	return 1 + ipv4 + 2 * !(candidate->ifa_flags & IFF_LOOPBACK) +
	       4 * !!(candidate->ifa_flags & IFF_RUNNING);
}

static bool choose_source(struct ends *ends, const char *interface)
{
	union rscope_dgram_address chosen = { 0 };
	struct ifaddrs *all;
	int best = 0;

	if (getifaddrs(&all))
		return false;
	for (const struct ifaddrs *candidate = all; candidate; candidate = candidate->ifa_next) {
		union rscope_dgram_address address;
		int score;

		if (!diwarp_take_address(&address, candidate->ifa_addr, sizeof(address)))
			continue;
		score = merit(candidate, &address, ends, interface);
		if (score <= best)
			continue;
		best = score;
		chosen = address;
		snprintf(ends->interface, sizeof(ends->interface), "%s", candidate->ifa_name);
	}
	freeifaddrs(all);
	chosen.ipv4.sin_port = ends->source.ipv4.sin_port;
	ends->source = chosen;
	return best;
}

static bool find_ends(struct ends *ends, const char *node, const char *service, uint64_t flags,
		      const struct fi_info *hints)
{
	char *interface = hints->domain_attr ? hints->domain_attr->name : NULL, *setting = NULL;
	int how = (flags & FI_SOURCE ? AI_PASSIVE : 0) |
		  (flags & FI_NUMERICHOST ? AI_NUMERICHOST : 0);

	if (hints->addr_format > FI_SOCKADDR)
		ends->family = hints->addr_format == FI_SOCKADDR_IN ? AF_INET : AF_INET6;
	diwarp_take_address(&ends->source, hints->src_addr, hints->src_addrlen);
	diwarp_take_address(&ends->destination, hints->dest_addr, hints->dest_addrlen);
	if ((node || service) && !resolve(node, service, how, ends->family,
					  flags & FI_SOURCE ? &ends->source : &ends->destination))
		return false;
	ends->family = ends->family ?: ends->destination.any.sa_family;
	fi_param_get_str(&diwarp_provider, "iface", &setting);
	if (setting && *setting && !names_a_host(&ends->source) &&
	    !resolve(setting, NULL, AI_NUMERICHOST, AF_UNSPEC, &ends->source))
		interface = setting;
	if (!interface && !ends->source.any.sa_family && ends->destination.any.sa_family &&
	    dgram_source_for(&ends->destination, &ends->source))
		return false;
	if (choose_source(ends, interface))
		return true;
	FI_WARN(&diwarp_provider, FI_LOG_CORE,
		"no interface that is up has a fitting address; check FI_DIWARP_IFACE against 'ip address'\n");
	return false;
}

static uint64_t caps_for(const struct service *service, uint64_t asked)
{
	return (asked & service->interfaces ?: service->interfaces) |
	       (asked & DIRECTIONS ?: DIRECTIONS) |
	       (asked ? asked & service->options : service->options) | REACH;
}

static struct fi_info *describe(const struct service *service, struct ends *ends, uint32_t version,
				const struct fi_info *hints)
{
	bool ipv4 = ends->source.any.sa_family == AF_INET, aimed = ends->destination.any.sa_family;
	size_t address_bytes = dgram_address_bytes(ends->source.any.sa_family);
	const struct fi_domain_attr *domain = hints->domain_attr ?: &(struct fi_domain_attr){ 0 };
	uint64_t caps = caps_for(service, hints->caps);
	uint64_t tag_format = hints->ep_attr ? hints->ep_attr->mem_tag_format : 0;

	return fi_dupinfo(&(struct fi_info){
		.caps = caps,
		.addr_format = ipv4 ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6,
		.src_addr = &ends->source,
		.src_addrlen = address_bytes,
		.dest_addr = aimed ? &ends->destination : NULL,
		.dest_addrlen = aimed ? address_bytes : 0,
		.tx_attr =
			&(struct fi_tx_attr){
				.caps = caps & (service->interfaces | FI_SEND),
				.op_flags = hints->tx_attr ? hints->tx_attr->op_flags : 0,
				.msg_order = service->order,
				.comp_order = service->type == FI_EP_DGRAM ? FI_ORDER_STRICT
									   : FI_ORDER_NONE,
				.inject_size = service->inject_bytes,
				.size = service->queue_size,
				.iov_limit = 1 },
		.rx_attr =
			&(struct fi_rx_attr){ .caps = caps & ~(FI_SEND | REACH),
					      .op_flags =
						      hints->rx_attr ? hints->rx_attr->op_flags : 0,
					      .msg_order = service->order,
					      .size = service->queue_size,
					      .iov_limit = 1 },
		.ep_attr = &(struct fi_ep_attr){ .type = service->type,
						 .protocol = FI_PROTO_UDP,
						 .max_msg_size = service->message_bytes,
						 .mem_tag_format =
							 caps & FI_TAGGED
								 ? tag_format ?: ANY_TAG_FORMAT
								 : 0,
						 .tx_ctx_cnt = 1,
						 .rx_ctx_cnt = 1 },
		.domain_attr =
			&(struct fi_domain_attr){
				.name = ends->interface,
				.caps = REACH,
				.threading = FI_THREAD_SAFE,
				.control_progress = domain->control_progress ?: FI_PROGRESS_AUTO,
				.data_progress = domain->data_progress ?: service->progress,
				.cq_data_size = service->data_bytes,
				.mr_mode = FI_VERSION_LT(version, FI_VERSION(1, 5)) ? FI_MR_SCALABLE
										    : 0,
				.resource_mgmt = FI_RM_ENABLED,
				.av_type = domain->av_type,
				.mr_iov_limit = 1,
				.cq_cnt = DIWARP_QUEUE_SIZE,
				.ep_cnt = DIWARP_QUEUE_SIZE,
				.tx_ctx_cnt = DIWARP_QUEUE_SIZE,
				.rx_ctx_cnt = DIWARP_QUEUE_SIZE,
				.max_ep_tx_ctx = 1,
				.max_ep_rx_ctx = 1,
			},
		.fabric_attr = &(struct fi_fabric_attr){ .name = (char *)diwarp_provider.name },
	});
}

int diwarp_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		   const struct fi_info *hints, struct fi_info **info)
{
	static const struct fi_info anything;
	struct fi_info **last = info;
	struct ends ends = { 0 };

	hints = hints ?: &anything;
	*info = NULL;
	/* Another flag is libfabric's own, for ofi_rxd, which Open MPI would then take in our
	 * place. */
	if (flags & ~(FI_SOURCE | FI_NUMERICHOST))
		return -FI_ENODATA;
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(services); i++) {
		if (!suits(&services[i], hints))
			continue;
		if (!*info && !find_ends(&ends, node, service, flags, hints))
			break;
		*last = describe(&services[i], &ends, version, hints);
		if (!*last) {
			fi_freeinfo(*info);
			return -FI_ENOMEM;
		}
		last = &(*last)->next;
	}
	return *info ? 0 : -FI_ENODATA;
}
