// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The controller's offers on a real interface, for QPs that no device has. It reads commands, and
 * answers each with a line:
 *
 *   offer UID DEVICE QPN REMOTE_QPN    gives the errno
 *   revoke QPN                         gives 0
 *   awaited QPN                        gives how many packets it has begun that have not landed
 */
#include <endian.h>
#include <err.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/mman.h>

#include "control/parts.h"
#include "util/clock.h"

#define SLOTS 1
#define OFFSET_BITS 32

static struct rscope_control_parts parts;
static const char *interface;
static __u64 *words;
static int table;

/* In the place of control/enrolled.c, since the kernel knows none of these QPs. */
bool rscope_enrolment_holds(const struct rscope_enrolled *qp)
{
	return true;
}

int rscope_verify_owner(struct rscope_enrolled *qp, uint32_t pid, struct rscope_error *error)
{
	return rscope_fail(error, EPERM, "offers come from standard input");
}

int rscope_verify_enrolment(struct rscope_enrolled *qp, uint32_t pid, struct rscope_error *error)
{
	return rscope_verify_owner(qp, pid, error);
}

/* The QP's number is also its place in the table. */
static struct rscope_key key_of(uint32_t qpn)
{
	struct rscope_key key = { .id = qpn };

	rscope_addr_set_ipv4(&key.src, htobe32(0xc0000201));
	rscope_addr_set_ipv4(&key.dst, htobe32(0xc0000202));
	return key;
}

static int offer(uint32_t uid, const char *device, uint32_t qpn, uint32_t remote_qpn)
{
	struct rscope_offer_request request = {
		.slots = SLOTS, .place = qpn, .tag = RSCOPE_TAG_PREFIX, .offset_bits = OFFSET_BITS
	};
	struct rscope_enrolled qp = {
		.key = key_of(qpn), .owner.pid = uid, .remote_qpn = remote_qpn, .uid = uid
	};
	struct rscope_error error;

	snprintf(qp.claim.device, sizeof(qp.claim.device), "%s", device);
	snprintf(qp.netdev, sizeof(qp.netdev), "%s", interface);
	return -rscope_offers_add(&parts.offers, &qp, &request, table, &error);
}

static uint32_t next_number(char **line)
{
	return strtoul(strsep(line, " ") ?: "", NULL, 10);
}

static long long obey(char *line)
{
	const char *command = strsep(&line, " "), *device;
	uint32_t first = next_number(&line), qpn;
	struct rscope_key key = key_of(first);

	if (!strcmp(command, "revoke")) {
		rscope_offers_remove(&parts.offers, rscope_hash_find(&parts.offers.all, &key));
		return 0;
	}
	if (!strcmp(command, "awaited"))
		return (long long)rscope_elapsed(
			words[rscope_offer_word(SLOTS, first, RSCOPE_LANDED)],
			words[rscope_offer_word(SLOTS, first, RSCOPE_BEGUN)]);
	device = strsep(&line, " ") ?: "";
	qpn = next_number(&line);
	return offer(first, device, qpn, next_number(&line));
}

int main(int argc, char **argv)
{
	struct rscope_control_options options = { .ack_timeout_ns = RSCOPE_SECOND };
	static struct rscope_snapshot snapshot;
	struct rscope_error error;
	char line[128];

	if (argc != 3)
		errx(2, "give an interface, and a path for the control socket");
	interface = argv[1];
	options.socket_path = argv[2];
	rscope_snapshot_name_interface(&snapshot, if_nametoindex(interface), interface, "tc");
	if (rscope_parts_open(&parts, &options, &error) ||
	    rscope_links_follow(&parts.links, &snapshot, -1, &error))
		errx(1, "%s", error.text);
	table = rscope_offers_make_table(&parts.offers,
					 &(struct rscope_offer_request){ .slots = SLOTS }, &error);
	words = mmap(NULL, rscope_table_words(SLOTS, 0) * sizeof(*words), PROT_READ | PROT_WRITE,
		     MAP_SHARED, table, 0);
	if (words == MAP_FAILED)
		err(1, "cannot map a table");
	words[0] = rscope_pack_pointer(0, 4096, OFFSET_BITS);
	while (fgets(line, sizeof(line), stdin)) {
		rscope_programs_renew(parts.links.programs,
				      rscope_clock(CLOCK_MONOTONIC) + 60 * RSCOPE_SECOND);
		printf("%lld\n", obey(line));
		fflush(stdout);
	}
	rscope_parts_close(&parts);
	return 0;
}
