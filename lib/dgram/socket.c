// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "dgram/socket.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <netinet/udp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "datapath/wire/net.h"

/* IPv4's least. Linux fragments what a still smaller route cannot carry. */
#define SMALLEST_MTU 576

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static int get_option(int fd, int level, int name)
{
	socklen_t size = sizeof(int);
	int value;

	return getsockopt(fd, level, name, &value, &size) ? -errno : value;
}

static int close_failed(int fd)
{
	int code = errno;

	close(fd);
	return -code;
}

int dgram_socket_open(struct rscope_dgram_qp_attr *attr)
{
	sa_family_t family = attr->address.any.sa_family;
	int fd = socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	socklen_t size = dgram_address_bytes(family);

	if (fd < 0)
		return -errno;
	if ((family == AF_INET6 && set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, true)) ||
	    set_option(fd, SOL_UDP, UDP_GRO, true) ||
	    set_option(fd, SOL_SOCKET, SO_RCVBUF, (int)attr->socket_buffer_bytes) ||
	    set_option(fd, SOL_SOCKET, SO_SNDBUF, (int)attr->socket_buffer_bytes) ||
	    bind(fd, &attr->address.any, size) || getsockname(fd, &attr->address.any, &size))
		return close_failed(fd);
	/* Linux doubles what it allows, for its own overhead. */
	attr->socket_buffer_bytes = get_option(fd, SOL_SOCKET, SO_RCVBUF) / 2;
	return fd;
}

uint64_t dgram_socket_drops(int fd)
{
	uint32_t memory[SK_MEMINFO_VARS] = { 0 };
	socklen_t size = sizeof(memory);

	getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &size);
	return memory[SK_MEMINFO_DROPS];
}

/* Connecting a UDP socket looks the route up, and sends nothing. */
static int open_route(const union rscope_dgram_address *peer)
{
	int fd = socket(peer->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	if (connect(fd, &peer->any, dgram_address_bytes(peer->any.sa_family)))
		return close_failed(fd);
	return fd;
}

int dgram_measure_route(struct dgram_route *route, uint32_t mtu)
{
	bool ipv4 = route->address.any.sa_family == AF_INET;
	size_t headers = (ipv4 ? sizeof(struct rscope_ipv4) : sizeof(struct rscope_ipv6)) +
			 sizeof(struct rscope_udp);
	int fd = open_route(&route->address), route_mtu;

	if (fd < 0)
		return -fd;
	route_mtu =
		ipv4 ? get_option(fd, IPPROTO_IP, IP_MTU) : get_option(fd, IPPROTO_IPV6, IPV6_MTU);
	close(fd);
	if (route_mtu < 0)
		return -route_mtu;
	route->largest_datagram =
		rscope_min(rscope_max(rscope_min(route_mtu, mtu), SMALLEST_MTU) - headers,
			   DGRAM_LARGEST_PAYLOAD);
	route->refuses_offload = false;
	return 0;
}

int dgram_source_for(const union rscope_dgram_address *peer, union rscope_dgram_address *source)
{
	socklen_t size = sizeof(*source);
	int fd = open_route(peer);

	if (fd < 0)
		return fd;
	if (getsockname(fd, &source->any, &size))
		return close_failed(fd);
	close(fd);
	/* Both families keep the port in one place. */
	source->ipv4.sin_port = 0;
	return 0;
}

struct rscope_key dgram_address_key(const union rscope_dgram_address *address)
{
	struct rscope_key key = { 0 };

	if (address->any.sa_family == AF_INET) {
		rscope_addr_set_ipv4(&key.src, address->ipv4.sin_addr.s_addr);
		key.id = address->ipv4.sin_port;
		return key;
	}
	memcpy(&key.src, &address->ipv6.sin6_addr, sizeof(key.src));
	key.id = address->ipv6.sin6_port;
	/* Linux gives a source's scope only where it means something. */
	if (IN6_IS_ADDR_LINKLOCAL(&address->ipv6.sin6_addr))
		key.scope = address->ipv6.sin6_scope_id;
	return key;
}
