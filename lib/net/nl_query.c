// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/nl_query.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define REPLY_BYTES 32768

struct nlmsghdr *rscope_nl_begin(struct rscope_nl_request *request, uint16_t type, uint16_t flags)
{
	struct nlmsghdr *header;

	memset(request, 0, sizeof(*request));
	header = mnl_nlmsg_put_header(request->bytes);
	header->nlmsg_type = type;
	header->nlmsg_flags = NLM_F_REQUEST | flags;
	return header;
}

/* A dump that fails half way says so in its last message, which libmnl takes for success. */
static int note_end(const struct nlmsghdr *message, void *context)
{
	int status = 0;

	if (mnl_nlmsg_get_payload_len(message) >= sizeof(status))
		memcpy(&status, mnl_nlmsg_get_payload(message), sizeof(status));
	if (status >= 0)
		return MNL_CB_STOP;
	errno = -status;
	return MNL_CB_ERROR;
}

int rscope_nl_query(int family, const struct nlmsghdr *request, mnl_cb_t note, void *context)
{
	mnl_cb_t ends[] = { [NLMSG_ERROR] = note_end, [NLMSG_DONE] = note_end };
	struct mnl_socket *socket = mnl_socket_open2(family, SOCK_CLOEXEC);
	_Alignas(struct nlmsghdr) char reply[REPLY_BYTES];
	ssize_t result;
	int err;

	if (!socket)
		return -errno;
	result = mnl_socket_sendto(socket, request, request->nlmsg_len);
	while (result > 0) {
		result = TEMP_FAILURE_RETRY(mnl_socket_recvfrom(socket, reply, sizeof(reply)));
		if (result > 0)
			result = mnl_cb_run2(reply, result, 0, 0, note, context, ends,
					     MNL_ARRAY_SIZE(ends));
	}
	err = result ? -errno : 0;
	mnl_socket_close(socket);
	return err;
}

void rscope_nl_sort(const void *payload, size_t size, const struct nlattr **by_type, size_t types)
{
	const struct nlattr *attr;

	for (size_t type = 0; type < types; type++)
		by_type[type] = NULL;
	mnl_attr_for_each_payload(payload, size)
	{
		if (mnl_attr_get_type(attr) < types)
			by_type[mnl_attr_get_type(attr)] = attr;
	}
}

void rscope_nl_sort_after(const struct nlmsghdr *message, size_t header,
			  const struct nlattr **by_type, size_t types)
{
	size_t size = mnl_nlmsg_get_payload_len(message);

	rscope_nl_sort(mnl_nlmsg_get_payload_offset(message, header),
		       size > header ? size - header : 0, by_type, types);
}

uint32_t rscope_nl_number(const struct nlattr *attr)
{
	if (attr && mnl_attr_get_payload_len(attr) == sizeof(uint32_t))
		return mnl_attr_get_u32(attr);
	if (attr && mnl_attr_get_payload_len(attr) == sizeof(uint8_t))
		return mnl_attr_get_u8(attr);
	return 0;
}

void rscope_nl_string(const struct nlattr *attr, char *text, size_t size)
{
	if (attr)
		snprintf(text, size, "%.*s", mnl_attr_get_payload_len(attr),
			 mnl_attr_get_str(attr));
	else
		*text = '\0';
}

bool rscope_nl_address(const struct nlattr *attr, struct rscope_addr *addr)
{
	if (attr && mnl_attr_get_payload_len(attr) == sizeof(*addr))
		memcpy(addr, mnl_attr_get_payload(attr), sizeof(*addr));
	else if (attr && mnl_attr_get_payload_len(attr) == sizeof(uint32_t))
		rscope_addr_set_ipv4(addr, mnl_attr_get_u32(attr));
	else
		return false;
	return true;
}

uint8_t rscope_nl_put_address(struct nlmsghdr *message, uint16_t type,
			      const struct rscope_addr *addr)
{
	if (!rscope_addr_is_ipv4(addr)) {
		mnl_attr_put(message, type, sizeof(*addr), addr);
		return AF_INET6;
	}
	mnl_attr_put_u32(message, type, addr->words[3]);
	return AF_INET;
}
