// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/neighbour.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "net/nl_query.h"
#include "net/route.h"
#include "util/list.h"

/* Locally administered, and "rdmas". It tells our entries from anybody else's. */
static const __u8 placeholder_mac[ETH_ALEN] = { 0x02, 'r', 'd', 'm', 'a', 's' };

static struct nlmsghdr *begin(struct rscope_nl_request *request, uint16_t type, uint16_t flags,
			      struct ndmsg fields, const struct rscope_addr *address)
{
	struct nlmsghdr *message = rscope_nl_begin(request, type, flags | NLM_F_ACK);
	struct ndmsg *header = mnl_nlmsg_put_extra_header(message, sizeof(*header));

	*header = fields;
	header->ndm_family = rscope_nl_put_address(message, NDA_DST, address);
	return message;
}

struct entry {
	unsigned int ifindex;
	struct rscope_addr address;
	__u8 mac[ETH_ALEN];
	bool has_mac;
};

/* The kernel gives a link address only for an entry that is valid. */
static int read_entry(const struct nlmsghdr *message, void *context)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *attrs[NDA_LLADDR + 1];
	struct entry *entry = context;

	rscope_nl_sort_after(message, sizeof(*header), attrs, RSCOPE_ARRAY_SIZE(attrs));
	entry->ifindex = header->ndm_ifindex;
	entry->has_mac = rscope_nl_address(attrs[NDA_DST], &entry->address) && attrs[NDA_LLADDR] &&
			 mnl_attr_get_payload_len(attrs[NDA_LLADDR]) == ETH_ALEN;
	if (entry->has_mac)
		memcpy(entry->mac, mnl_attr_get_payload(attrs[NDA_LLADDR]), ETH_ALEN);
	return MNL_CB_OK;
}

static struct entry look_up(unsigned int ifindex, const struct rscope_addr *address)
{
	struct rscope_nl_request request;
	struct entry entry = { 0 };

	rscope_nl_query(NETLINK_ROUTE,
			begin(&request, RTM_GETNEIGH, 0,
			      (struct ndmsg){ .ndm_ifindex = (int)ifindex }, address),
			read_entry, &entry);
	return entry;
}

int rscope_find_neighbour(unsigned int ifindex, const struct rscope_addr *address,
			  __u8 mac[ETH_ALEN])
{
	const struct ndmsg use = { .ndm_ifindex = (int)ifindex, .ndm_flags = NTF_USE };
	struct entry entry = look_up(ifindex, address);
	struct rscope_nl_request request;

	memcpy(mac, entry.mac, ETH_ALEN);
	if (entry.has_mac)
		return 0;
	return rscope_nl_query(NETLINK_ROUTE,
			       begin(&request, RTM_NEWNEIGH, NLM_F_CREATE, use, address), NULL,
			       NULL)
		       ?: -EAGAIN;
}

unsigned int rscope_find_port(unsigned int ifindex, const __u8 mac[ETH_ALEN])
{
	struct rscope_nl_request request;
	struct nlmsghdr *message = rscope_nl_begin(&request, RTM_GETNEIGH, NLM_F_ACK);
	struct ndmsg *header = mnl_nlmsg_put_extra_header(message, sizeof(*header));
	struct entry entry = { .ifindex = ifindex };

	header->ndm_family = AF_BRIDGE;
	mnl_attr_put(message, NDA_LLADDR, ETH_ALEN, mac);
	mnl_attr_put_u32(message, NDA_MASTER, ifindex);
	rscope_nl_query(NETLINK_ROUTE, message, read_entry, &entry);
	return entry.ifindex;
}

int rscope_own_mac(const char *netdev, __u8 mac[ETH_ALEN])
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), err;
	struct ifreq request = { 0 };

	if (fd < 0)
		return -errno;
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", netdev);
	err = ioctl(fd, SIOCGIFHWADDR, &request) ? -errno : 0;
	close(fd);
	memcpy(mac, request.ifr_hwaddr.sa_data, ETH_ALEN);
	return err;
}

int rscope_add_placeholder_neighbour(unsigned int ifindex, const struct rscope_addr *address)
{
	const struct ndmsg fields = { .ndm_ifindex = (int)ifindex, .ndm_state = NUD_PERMANENT };
	struct rscope_nl_request request;
	struct nlmsghdr *message =
		begin(&request, RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE, fields, address);

	if (look_up(ifindex, address).has_mac)
		return 0;
	mnl_attr_put(message, NDA_LLADDR, sizeof(placeholder_mac), placeholder_mac);
	return rscope_nl_query(NETLINK_ROUTE, message, NULL, NULL);
}

struct sweep {
	unsigned int ifindex;
	const struct rscope_addr *address;
	RSCOPE_LIST(struct rscope_addr) found;
};

static int note_placeholder(const struct nlmsghdr *message, void *context)
{
	struct sweep *sweep = context;
	struct rscope_addr *found;
	struct entry entry;

	read_entry(message, &entry);
	if (!entry.has_mac || entry.ifindex != sweep->ifindex ||
	    memcmp(entry.mac, placeholder_mac, ETH_ALEN) != 0 ||
	    (sweep->address && !rscope_addr_equal(sweep->address, &entry.address)))
		return MNL_CB_OK;
	found = rscope_list_add(&sweep->found);
	if (!found)
		return MNL_CB_ERROR;
	*found = entry.address;
	return MNL_CB_OK;
}

int rscope_remove_placeholder_neighbours(unsigned int ifindex, const struct rscope_addr *address)
{
	const struct ndmsg fields = { .ndm_ifindex = (int)ifindex };
	struct sweep sweep = { .ifindex = ifindex, .address = address };
	struct rscope_nl_request request;
	struct nlmsghdr *message = rscope_nl_begin(&request, RTM_GETNEIGH, NLM_F_DUMP);
	int err;

	mnl_nlmsg_put_extra_header(message, sizeof(fields));
	err = rscope_nl_query(NETLINK_ROUTE, message, note_placeholder, &sweep);
	rscope_list_for_each(found, &sweep.found)
		err = err
			      ?: rscope_nl_query(NETLINK_ROUTE,
						 begin(&request, RTM_DELNEIGH, 0, fields, found),
						 NULL, NULL);
	free(sweep.found.items);
	return err ?: (int)sweep.found.count;
}
