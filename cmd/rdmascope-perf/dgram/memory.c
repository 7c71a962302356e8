// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The memory that this process's peers cost it, in its heap and in the kernel. It needs no root. */
#include <dirent.h>
#include <linux/sock_diag.h>
#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "datapath/wire/base.h"
#include "dgram.h"

/* Of each kind. So many, that what else the host allocates meanwhile hardly counts. */
#define SAMPLE_SOCKETS 8192
#define SPARE_DESCRIPTORS 64

static double slab_bytes(void)
{
	FILE *file = fopen("/proc/meminfo", "re");
	double bytes = NAN;
	char line[128];

	while (file && fgets(line, sizeof(line), file))
		if (!strncmp(line, "Slab:", strlen("Slab:")))
			bytes = strtod(line + strlen("Slab:"), NULL) * 1024;
	if (file)
		fclose(file);
	return bytes;
}

static double growth_for_each(double before, size_t count)
{
	double each = (slab_bytes() - before) / (double)count;

	return each > 0 ? each : NAN;
}

struct socket_costs measure_socket_costs(void)
{
	size_t count = rscope_min(SAMPLE_SOCKETS, (getdtablesize() - SPARE_DESCRIPTORS) / 4 * 2);
	int *tcp = allocated(calloc(2 * count, sizeof(int))), *udp = tcp + count;
	struct sockaddr_in address;
	int listener = open_socket(SOCK_STREAM, &address);
	double before = slab_bytes();
	struct socket_costs costs;

	for (size_t i = 0; i < count; i += 2) {
		tcp[i] = connect_socket(SOCK_STREAM, &address);
		tcp[i + 1] = (int)checked(accept(listener, NULL, NULL), "accept");
	}
	costs.tcp = growth_for_each(before, count);
	before = slab_bytes();
	for (size_t i = 0; i < count; i++)
		udp[i] = (int)checked(socket(AF_INET, SOCK_DGRAM, 0), "socket");
	costs.udp = growth_for_each(before, count);
	for (size_t i = 0; i < 2 * count; i++) {
		setsockopt(tcp[i], SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			   sizeof(struct linger));
		close(tcp[i]);
	}
	close(listener);
	free(tcp);
	return costs;
}

static void add_socket(struct footprint *footprint, int fd)
{
	uint32_t memory[SK_MEMINFO_VARS];
	int protocol;

	if (getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){ sizeof(protocol) }) ||
	    getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){ sizeof(memory) }))
		return;
	footprint->tcp_sockets += protocol == IPPROTO_TCP;
	footprint->udp_sockets += protocol == IPPROTO_UDP;
	footprint->buffers += memory[SK_MEMINFO_RMEM_ALLOC] + memory[SK_MEMINFO_WMEM_QUEUED] +
			      memory[SK_MEMINFO_FWD_ALLOC];
}

/* The heap is what has been allocated, whether or not it has been touched. */
struct footprint measure_footprint(void)
{
	struct mallinfo2 heap = mallinfo2();
	struct footprint footprint = { .heap = (double)(heap.uordblks + heap.hblkhd) };
	DIR *descriptors = opendir("/proc/self/fd");

	if (!descriptors)
		refuse("cannot list this process's sockets: %m; mount /proc");
	for (const struct dirent *entry; (entry = readdir(descriptors));)
		if (entry->d_type == DT_LNK)
			add_socket(&footprint, (int)strtol(entry->d_name, NULL, 10));
	closedir(descriptors);
	return footprint;
}
