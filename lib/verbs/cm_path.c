// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* It speaks RDMA netlink without libmnl, since the library needs only libibverbs. */
#include "verbs/cm_path.h"

#include <linux/netlink.h>
#include <netinet/in.h>
#include <rdma/rdma_netlink.h>
#include <unistd.h>

#include "datapath/wire/net.h"

/* The kernel makes a dump's packets no larger than its reader asks for, or than this. */
#define PACKET_BYTES 8192

/* In the kernel's enum rdma_cm_state. An id that has been disconnected may name a reused number. */
#define CM_CONNECT 5

struct bytes {
	const char *at;
	size_t size;
};

struct search {
	struct ibv_qp *qp;
	__u32 device_index;
	__u32 port;
	struct rscope_addr local;
	struct rscope_addr remote;
};

/* Takes attributes off @list up to the next of that type, and gives its payload or nothing. */
static struct bytes take_attribute(struct bytes *list, __u16 type)
{
	while (list->size >= NLA_HDRLEN) {
		const struct nlattr *attr = (const struct nlattr *)list->at;
		size_t step = rscope_min(NLA_ALIGN(attr->nla_len), list->size);

		if (attr->nla_len < NLA_HDRLEN || attr->nla_len > list->size)
			break;
		*list = (struct bytes){ list->at + step, list->size - step };
		if ((attr->nla_type & NLA_TYPE_MASK) == type)
			return (struct bytes){ (const char *)(attr + 1),
					       attr->nla_len - NLA_HDRLEN };
	}
	return (struct bytes){ 0 };
}

/* Copies as much as there is room for, and leaves @to as it was if the attribute is absent. */
static void read_attribute(struct bytes list, __u16 type, void *to, size_t room)
{
	struct bytes payload = take_attribute(&list, type);

	if (payload.at)
		memcpy(to, payload.at, rscope_min(payload.size, room));
}

static bool read_address(struct bytes list, __u16 type, struct rscope_addr *address)
{
	union {
		struct sockaddr_in6 v6;
		struct sockaddr_in v4;
	} end = { 0 };

	read_attribute(list, type, &end, sizeof(end));
	if (end.v4.sin_family == AF_INET)
		rscope_addr_set_ipv4(address, end.v4.sin_addr.s_addr);
	else
		memcpy(address, &end.v6.sin6_addr, sizeof(*address));
	return end.v4.sin_family == AF_INET || end.v6.sin6_family == AF_INET6;
}

static bool is_the_device(struct bytes list, struct search *search)
{
	char name[IBV_SYSFS_NAME_MAX + 1] = "";

	read_attribute(list, RDMA_NLDEV_ATTR_DEV_NAME, name, sizeof(name) - 1);
	read_attribute(list, RDMA_NLDEV_ATTR_DEV_INDEX, &search->device_index, sizeof(__u32));
	return !strcmp(name, ibv_get_device_name(search->qp->context->device));
}

static bool has_the_cm_id(struct bytes list, struct search *search)
{
	struct bytes entry, table = take_attribute(&list, RDMA_NLDEV_ATTR_RES_CM_ID);

	while ((entry = take_attribute(&table, RDMA_NLDEV_ATTR_RES_CM_ID_ENTRY)).at) {
		__u32 qpn = 0;
		__u8 state = 0;

		read_attribute(entry, RDMA_NLDEV_ATTR_RES_LQPN, &qpn, sizeof(qpn));
		read_attribute(entry, RDMA_NLDEV_ATTR_RES_STATE, &state, sizeof(state));
		read_attribute(entry, RDMA_NLDEV_ATTR_PORT_INDEX, &search->port, sizeof(__u32));
		if (qpn == search->qp->qp_num && state == CM_CONNECT &&
		    read_address(entry, RDMA_NLDEV_ATTR_RES_SRC_ADDR, &search->local) &&
		    read_address(entry, RDMA_NLDEV_ATTR_RES_DST_ADDR, &search->remote))
			return true;
	}
	return false;
}

typedef bool matcher(struct bytes list, struct search *search);

static bool read_dump(int fd, matcher *matches, struct search *search)
{
	_Alignas(struct nlmsghdr) char packet[PACKET_BYTES];
	ssize_t left;

	while ((left = TEMP_FAILURE_RETRY(recv(fd, packet, sizeof(packet), 0))) > 0) {
		for (struct nlmsghdr *message = (struct nlmsghdr *)packet; NLMSG_OK(message, left);
		     message = NLMSG_NEXT(message, left)) {
			struct bytes list = { NLMSG_DATA(message), NLMSG_PAYLOAD(message, 0) };

			if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
				return false;
			if (matches(list, search))
				return true;
		}
	}
	return false;
}

/* A dump of the devices ignores the index. */
static bool search_dump(int command, matcher *matches, struct search *search)
{
	struct {
		struct nlmsghdr header;
		struct nlattr attr;
		__u32 device_index;
	} request = {
		{ .nlmsg_len = sizeof(request),
		  .nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command),
		  .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP },
		{ NLA_HDRLEN + sizeof(__u32), RDMA_NLDEV_ATTR_DEV_INDEX },
		search->device_index,
	};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);
	bool found;

	if (fd < 0)
		return false;
	found = send(fd, &request, sizeof(request), 0) > 0 && read_dump(fd, matches, search);
	close(fd);
	return found;
}

bool rscope_find_cm_path(struct ibv_qp *qp, struct ibv_ah_attr *path)
{
	struct search search = { .qp = qp };

	if (!search_dump(RDMA_NLDEV_CMD_GET, is_the_device, &search) ||
	    !search_dump(RDMA_NLDEV_CMD_RES_CM_ID_GET, has_the_cm_id, &search))
		return false;
	*path = (struct ibv_ah_attr){ .is_global = 1, .port_num = search.port };
	memcpy(path->grh.dgid.raw, &search.remote, sizeof(search.remote));
	for (unsigned int index = 0; index <= UINT8_MAX; index++) {
		struct ibv_gid_entry gid;

		path->grh.sgid_index = index;
		if (!ibv_query_gid_ex(qp->context, search.port, index, &gid, 0) &&
		    gid.gid_type == IBV_GID_TYPE_ROCE_V2 &&
		    !memcmp(gid.gid.raw, &search.local, sizeof(search.local)))
			return true;
	}
	return false;
}
