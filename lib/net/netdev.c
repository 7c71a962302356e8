// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/netdev.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "util/sysfs.h"

#define MOST_STACKED 64

static void add_once(char names[][RSCOPE_NETDEV_NAME], size_t *count, size_t room, const char *name)
{
	if (*count == room)
		return;
	rscope_sysfs_copy_name(names[*count], RSCOPE_NETDEV_NAME, name);
	for (size_t i = 0; i < *count; i++)
		if (!strcmp(names[i], names[*count]))
			return;
	++*count;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(a, b);
}

void rscope_netdev_physical(const char *sysfs, const char *netdev, struct rscope_netdevs *physical)
{
	static const char prefix[] = "lower_";
	int class = rscope_sysfs_open(AT_FDCWD, "%s/class/net", sysfs);
	char stack[MOST_STACKED][RSCOPE_NETDEV_NAME];
	size_t count = 0;

	physical->count = 0;
	if (*netdev)
		add_once(stack, &count, MOST_STACKED, netdev);
	for (size_t i = 0; i < count; i++) {
		DIR *listing = rscope_sysfs_list(class, stack[i]);
		bool bottom = true;

		for (const char *name; (name = rscope_sysfs_next(&listing));) {
			if (strncmp(name, prefix, strlen(prefix)) != 0)
				continue;
			add_once(stack, &count, MOST_STACKED, name + strlen(prefix));
			bottom = false;
		}
		if (bottom)
			add_once(physical->names, &physical->count, RSCOPE_MOST_LOWERS, stack[i]);
	}
	qsort(physical->names, physical->count, sizeof(physical->names[0]), by_name);
	rscope_sysfs_close(class);
}

/* Namespaces reuse both names and indexes, so the address has to agree too. */
static bool kernel_agrees(const char *netdev, uint64_t index, const char *address)
{
	int control = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { 0 };
	struct rscope_text mac;
	bool agrees;

	if (control < 0)
		return false;
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", netdev);
	agrees = !ioctl(control, SIOCGIFINDEX, &request) &&
		 (uint64_t)request.ifr_ifindex == index && !ioctl(control, SIOCGIFHWADDR, &request);
	close(control);
	mac = rscope_mac_text((const uint8_t *)request.ifr_hwaddr.sa_data);
	return agrees && !strncmp(address, mac.s, strlen(mac.s));
}

bool rscope_netdev_is_ours(const char *sysfs, const char *netdev)
{
	int folder = rscope_sysfs_open(AT_FDCWD, "%s/class/net/%s", sysfs, netdev);
	struct statfs filesystem;
	char address[64];
	uint64_t index;
	bool real;

	if (folder < 0)
		return false;
	real = !fstatfs(folder, &filesystem) && filesystem.f_type == SYSFS_MAGIC &&
	       !rscope_sysfs_number(folder, "ifindex", &index) &&
	       !rscope_sysfs_text(folder, "address", address, sizeof(address));
	close(folder);
	return real && kernel_agrees(netdev, index, address);
}
