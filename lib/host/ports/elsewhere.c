// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The kernel hides such a device from RDMA netlink and from class/infiniband. It does not divide
 * class/infiniband_verbs by namespace, and each entry there names its device.
 */
#include "host/ports/elsewhere.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "util/sysfs.h"

static bool is_hidden(const char *sysfs, int uverbs, char *name)
{
	char again[RSCOPE_DEVICE_NAME];
	int device;

	if (rscope_sysfs_text(uverbs, "ibdev", name, RSCOPE_DEVICE_NAME) || !*name)
		return false;
	device = rscope_sysfs_open(AT_FDCWD, "%s/class/infiniband/%s", sysfs, name);
	rscope_sysfs_close(device);
	/* It may only have been removed or renamed meanwhile. */
	return device == -ENOENT && !rscope_sysfs_text(uverbs, "ibdev", again, sizeof(again)) &&
	       !strcmp(name, again);
}

/* A name that had to be defused opens no folder. */
static bool is_elsewhere(const char *sysfs, int uverbs, const struct rscope_host *host, char *name)
{
	return is_hidden(sysfs, uverbs, name) && !rscope_host_port(host, name, 0);
}

void rscope_note_devices_elsewhere(const char *sysfs, struct rscope_host *host)
{
	int class = rscope_sysfs_open(AT_FDCWD, "%s/class/infiniband_verbs", sysfs);
	char name[RSCOPE_DEVICE_NAME], first[RSCOPE_DEVICE_NAME] = "";
	DIR *listing = rscope_sysfs_list(class, ".");
	uint32_t count = 0;

	for (const char *entry; (entry = rscope_sysfs_next(&listing));) {
		int uverbs = rscope_sysfs_open(class, "%s", entry);

		if (is_elsewhere(sysfs, uverbs, host, name) &&
		    (!count++ || strverscmp(name, first) < 0))
			memcpy(first, name, sizeof(first));
		rscope_sysfs_close(uverbs);
	}
	rscope_sysfs_close(class);
	host->unseen_devices = count;
	*host->devices_missing = '\0';
	if (count)
		snprintf(
			host->devices_missing, sizeof(host->devices_missing),
			"%s%s%.32s %s, so %s counters and QPs cannot be read; look there with 'ip netns exec NAME rdmascope top --no-agent'",
			first, count > 1 ? " and " : "",
			count > 1 ? rscope_count_text(count - 1, "other device").s : "",
			count > 1 ? "are in other network namespaces"
				  : "is in another network namespace",
			count > 1 ? "their" : "its");
}
