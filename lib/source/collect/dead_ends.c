// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finds RoCEv1 that was sent to a router. A GID has no prefix length, so the link must show it. */
#include <errno.h>
#include <string.h>

#include "source/collect/parts.h"

/* One packet with no answer yet proves nothing. */
#define UNANSWERED_PACKETS 2

struct survey {
	struct rscope_collector *collector;
	struct rscope_hash hops;      /* as the engine has them */
	struct rscope_hash claimants; /* by MAC address: the latest address that ARP gave it for */
};

struct claimant {
	struct rscope_addr address;
	uint64_t ns;
};

static struct rscope_key mac_key(const uint8_t *mac)
{
	struct rscope_key key = { 0 };

	memcpy(&key.src, mac, RSCOPE_MAC_BYTES);
	return key;
}

static bool is_from_arp(const struct rscope_key *key)
{
	return rscope_addr_equal(&key->src, &(struct rscope_addr){ 0 });
}

static int note_hop(const struct rscope_key *key, const void *value, void *context)
{
	struct survey *survey = context;
	struct rscope_next_hop *hop = rscope_hash_find_or_add(&survey->hops, key);
	struct claimant *claimant;
	struct rscope_key mac;

	if (!hop)
		return -ENOMEM;
	*hop = *(const struct rscope_next_hop *)value;
	if (is_from_arp(key)) {
		mac = mac_key(hop->mac);
		claimant = rscope_hash_find_or_add(&survey->claimants, &mac);
		if (!claimant)
			return -ENOMEM;
		if (hop->last_ns >= claimant->ns)
			*claimant = (struct claimant){ key->dst, hop->last_ns };
	}
	if (hop->last_ns &&
	    rscope_is_idle(survey->collector, hop->last_ns, RSCOPE_LONG_IDLE_FACTOR))
		return rscope_mark_idle(survey->collector, key);
	return 0;
}

/* The addresses that VRRP and HSRP keep for a virtual router. */
static bool is_virtual_router(const uint8_t *mac)
{
	return !memcmp(mac, "\x00\x00\x5e\x00\x01", 5) || !memcmp(mac, "\x00\x00\x5e\x00\x02", 5) ||
	       !memcmp(mac, "\x00\x00\x0c\x07\xac", 5) ||
	       (!memcmp(mac, "\x00\x00\x0c\x9f", 4) && mac[4] >= 0xf0);
}

static uint64_t common_bits(const struct rscope_addr *a, const struct rscope_addr *b)
{
	uint32_t different = rscope_be32(a->words[3] ^ b->words[3]);

	return different ? __builtin_clz(different) : 32;
}

/* A host with several addresses has one MAC address too. A gateway's is on the sender's subnet. */
static bool is_gateway(const struct claimant *claimant, const struct rscope_key *hosts)
{
	enum {
		COMMON_SUBNET_BITS = 24
	};

	return claimant && rscope_addr_is_ipv4(&hosts->src) &&
	       common_bits(&hosts->dst, &hosts->src) <
		       rscope_min(COMMON_SUBNET_BITS, common_bits(&claimant->address, &hosts->src));
}

static int judge_hop(const struct survey *survey, const struct rscope_next_hop *hop)
{
	const struct rscope_key *hosts = rscope_hash_key(hop);
	struct rscope_key back = rscope_key_reversed(hosts, 0), mac = mac_key(hop->mac);
	const struct claimant *claimant = rscope_hash_find(&survey->claimants, &mac);
	bool gateway = is_gateway(claimant, hosts);
	struct rscope_dead_end *dead_end;

	if (is_from_arp(hosts) || hop->packets < UNANSWERED_PACKETS ||
	    rscope_hash_find(&survey->hops, &back) || !(gateway || is_virtual_router(hop->mac)) ||
	    !rscope_filter_passes_setup(&survey->collector->options.filter, hosts,
					&(struct rscope_handshake){ .protocol = RSCOPE_ROCE_V1 }))
		return 0;
	dead_end = rscope_list_add(&survey->collector->snapshot->dead_ends);
	if (!dead_end)
		return -ENOMEM;
	*dead_end = (struct rscope_dead_end){ .src = hosts->src, .dst = hosts->dst, .hop = *hop };
	if (gateway)
		dead_end->router = claimant->address;
	return 0;
}

static int by_hosts(const void *left, const void *right)
{
	return memcmp(left, right, offsetof(struct rscope_dead_end, router));
}

int rscope_collect_dead_ends(struct rscope_collector *collector)
{
	struct survey survey = { .collector = collector };
	const struct rscope_next_hop *hop;
	int err;

	collector->snapshot->dead_ends.count = 0;
	rscope_hash_init(&survey.hops, sizeof(*hop));
	rscope_hash_init(&survey.claimants, sizeof(struct claimant));
	err = rscope_sweep(collector, RSCOPE_TABLE_HOPS, note_hop, NULL, &survey);
	rscope_hash_for_each(hop, &survey.hops)
		err = err ?: judge_hop(&survey, hop);
	rscope_list_sort(&collector->snapshot->dead_ends, by_hosts);
	rscope_hash_clear(&survey.hops);
	rscope_hash_clear(&survey.claimants);
	return err;
}
