// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/ports/pause_sample.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* In a pattern, '?' is the 'r' of "rx" or the 't' of "tx", and '#' a priority. */
static const struct {
	const char *pattern;
	enum rscope_pause_unit unit;
} statistics[] = {
	/* mlx5 */
	{ "?x_prio#_pause", RSCOPE_PAUSE_FRAMES },
	{ "?x_prio#_pause_duration", RSCOPE_PAUSE_MICROSECONDS },
	{ "?x_global_pause", RSCOPE_PAUSE_FRAMES },
	{ "?x_global_pause_duration", RSCOPE_PAUSE_MICROSECONDS },
	/* bnxt_en */
	{ "?x_pfc_ena_frames_pri#", RSCOPE_PAUSE_FRAMES },
	{ "pfc_pri#_?x_duration_us", RSCOPE_PAUSE_MICROSECONDS },
	{ "?x_pause_frames", RSCOPE_PAUSE_FRAMES },
	/* ice */
	{ "?x_priority_#_xoff.nic", RSCOPE_PAUSE_FRAMES },
	{ "link_xoff_?x.nic", RSCOPE_PAUSE_FRAMES },
};

static int match(const char *pattern, enum rscope_pause_unit unit, const char *name)
{
	enum rscope_pause_way way = RSCOPE_PAUSE_RECEIVED;
	int priority = RSCOPE_LINK_PAUSE;

	for (; *pattern; pattern++, name++) {
		if (*pattern == '?' && (*name == 'r' || *name == 't'))
			way = *name == 'r' ? RSCOPE_PAUSE_RECEIVED : RSCOPE_PAUSE_SENT;
		else if (*pattern == '#' && *name >= '0' && *name < '0' + RSCOPE_PRIORITIES)
			priority = *name - '0';
		else if (*pattern == '?' || *pattern == '#' || *pattern != *name)
			return -1;
	}
	return *name ? -1 : rscope_pause_slot(priority, way, unit);
}

int rscope_pause_slot_named(const char *statistic)
{
	int slot = -1;

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(statistics) && slot < 0; i++)
		slot = match(statistics[i].pattern, statistics[i].unit, statistic);
	return slot;
}

/* With PFC off, mlx5 counts link-level pause in priority 0's place. */
void rscope_pause_sample_add_dcb(struct rscope_pause_sample *sample, const struct rscope_dcb *dcb)
{
	for (int priority = 0; priority < RSCOPE_PRIORITIES; priority++) {
		for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++) {
			int slot = rscope_pause_slot(priority, way, RSCOPE_PAUSE_FRAMES);

			/* A driver that does not fill these in leaves zeroes. */
			if (sample->has[slot] || !(dcb->pfc_enabled & 1 << priority) ||
			    !dcb->pfc_frames[priority][way])
				continue;
			sample->has[slot] = true;
			sample->values[slot] = dcb->pfc_frames[priority][way];
		}
	}
}

/*
 * The kernel writes as many statistics as there are at that moment, whatever room it was told of.
 * With a page after the buffer that cannot be written, a count that has grown is only an error.
 */
struct fenced {
	void *start;
	size_t size;
};

static void *map_fenced(struct fenced *buffer, size_t size)
{
	size_t page = sysconf(_SC_PAGESIZE), usable = (size + page - 1) / page * page;

	buffer->size = usable + page;
	buffer->start = mmap(NULL, buffer->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (buffer->start == MAP_FAILED || mprotect(buffer->start, usable, PROT_READ | PROT_WRITE))
		return NULL;
	return buffer->start;
}

static void unmap_fenced(const struct fenced *buffer)
{
	if (buffer->start != MAP_FAILED)
		munmap(buffer->start, buffer->size);
}

static int ask_ethtool(int control, const char *netdev, void *command)
{
	struct ifreq request = { .ifr_data = command };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", netdev);
	return ioctl(control, SIOCETHTOOL, &request) ? -errno : 0;
}

static void pick_statistics(const struct ethtool_gstrings *names,
			    const struct ethtool_stats *values, struct rscope_pause_sample *sample)
{
	for (size_t i = 0; i < names->len; i++) {
		char name[ETH_GSTRING_LEN + 1] = "";
		int slot;

		memcpy(name, names->data + i * ETH_GSTRING_LEN, ETH_GSTRING_LEN);
		slot = rscope_pause_slot_named(name);
		if (slot < 0)
			continue;
		sample->has[slot] = true;
		sample->values[slot] = values->data[i];
	}
}

/* The names are fetched every time: mlx5 lists only the priorities that have PFC on just now. */
static int read_statistics(int control, const char *netdev, uint32_t count,
			   struct rscope_pause_sample *sample)
{
	struct fenced for_names, for_values;
	struct ethtool_gstrings *names =
		map_fenced(&for_names, sizeof(*names) + (size_t)count * ETH_GSTRING_LEN);
	struct ethtool_stats *values =
		map_fenced(&for_values, sizeof(*values) + count * sizeof(values->data[0]));
	int err = -ENOMEM;

	if (names && values) {
		*names = (struct ethtool_gstrings){ ETHTOOL_GSTRINGS, ETH_SS_STATS, count };
		*values = (struct ethtool_stats){ ETHTOOL_GSTATS, count };
		err = ask_ethtool(control, netdev, names) ?: ask_ethtool(control, netdev, values);
		if (!err && (names->len != count || values->n_stats != count))
			err = -EAGAIN;
		if (!err)
			pick_statistics(names, values, sample);
	}
	unmap_fenced(&for_names);
	unmap_fenced(&for_values);
	return err;
}

static int sample_ethtool(const char *netdev, struct rscope_pause_sample *sample)
{
	/* Any socket carries this ioctl, and a hardened service may open few kinds. */
	int control = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };
	int err;

	if (control < 0)
		return -errno;
	err = ask_ethtool(control, netdev, &driver);
	if (!err && driver.n_stats)
		err = read_statistics(control, netdev, driver.n_stats, sample);
	close(control);
	return err == -EOPNOTSUPP ? 0 : err;
}

static bool has_priority_frames(const struct rscope_pause_sample *sample)
{
	for (int priority = 0; priority < RSCOPE_PRIORITIES; priority++)
		if (sample->has[rscope_pause_slot(priority, RSCOPE_PAUSE_RECEIVED,
						  RSCOPE_PAUSE_FRAMES)])
			return true;
	return false;
}

int rscope_sample_pause(const char *sysfs, const char *netdev, struct rscope_pause_sample *sample)
{
	struct rscope_dcb dcb;
	int err;

	if (!rscope_netdev_is_ours(sysfs, netdev))
		return 0;
	err = sample_ethtool(netdev, sample);
	if (!err && !has_priority_frames(sample) && !rscope_netdev_dcb(netdev, &dcb))
		rscope_pause_sample_add_dcb(sample, &dcb);
	return err;
}
