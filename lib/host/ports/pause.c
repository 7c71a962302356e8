// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/ports/pause.h"

#include <errno.h>
#include <string.h>

#define MOST_LINKS 64

/* A look takes the kernel's RTNL lock, and several commands to the firmware. */
#define SAMPLE_EVERY_NS (RSCOPE_SECOND / 2)

static bool is_among(const struct rscope_netdevs *netdevs, const char *name)
{
	for (size_t i = 0; i < netdevs->count; i++)
		if (!strcmp(netdevs->names[i], name))
			return true;
	return false;
}

static int add_link(struct rscope_pause_links *pause, const char *netdev)
{
	struct rscope_pause_link *link;

	for (size_t i = 0; i < pause->links.count; i++)
		if (!strcmp(pause->links.items[i].netdev, netdev))
			return 0;
	if (pause->links.count == MOST_LINKS)
		return 0;
	link = rscope_list_add(&pause->links);
	if (!link)
		return -ENOMEM;
	memcpy(link->netdev, netdev, sizeof(link->netdev));
	return 0;
}

static void feed_link(struct rscope_pause_link *link, const struct rscope_pause_sample *sample,
		      bool failed, uint64_t now_ns)
{
	for (int slot = 0; slot < RSCOPE_PAUSE_SLOTS; slot++) {
		struct rscope_meter *meter = &link->meters[slot];

		if (!failed && sample->has[slot])
			rscope_meter_feed(meter, NULL, sample->values[slot], now_ns);
		else if (failed && meter->has_raw)
			rscope_meter_fail(meter);
		else if (meter->has_raw)
			rscope_meter_suspend(meter);
	}
}

/*
 * Frames add up over a bond's links. Time is their mean, so that its rate is still a share. A link
 * that joins later brings nothing of its past.
 */
static void combine(struct rscope_pause_links *pause, int slot)
{
	struct rscope_reading *reading = &pause->readings[slot], sum = { 0 };
	uint64_t links = 0, gain;

	for (size_t i = 0; i < pause->links.count; i++) {
		rscope_reading_add(&sum, &pause->links.items[i].meters[slot].reading);
		links += pause->links.items[i].meters[slot].has_raw;
	}
	if (!links || slot % RSCOPE_PAUSE_UNITS == RSCOPE_PAUSE_FRAMES)
		links = 1;
	gain = (sum.gained - pause->summed[slot]) / links;
	pause->summed[slot] = sum.gained;
	reading->total =
		reading->state == RSCOPE_ABSENT ? sum.total / links : reading->total + gain;
	reading->gained += gain;
	reading->per_second = sum.per_second / (double)links;
	reading->state = sum.state;
}

static int sample_links(struct rscope_pause_links *pause, const struct rscope_netdevs *netdevs,
			rscope_pause_sampler *sampler, const char *sysfs, uint64_t now_ns)
{
	for (size_t i = 0; i < netdevs->count; i++)
		if (add_link(pause, netdevs->names[i]))
			return -ENOMEM;
	for (size_t i = 0; i < pause->links.count; i++) {
		struct rscope_pause_link *link = &pause->links.items[i];
		struct rscope_pause_sample sample = { 0 };
		bool failed =
			is_among(netdevs, link->netdev) && sampler(sysfs, link->netdev, &sample);

		feed_link(link, &sample, failed, now_ns);
	}
	for (int slot = 0; slot < RSCOPE_PAUSE_SLOTS; slot++)
		combine(pause, slot);
	pause->next_sample_ns = now_ns + SAMPLE_EVERY_NS;
	return 0;
}

int rscope_pause_links_read(struct rscope_pause_links *pause, const struct rscope_netdevs *netdevs,
			    rscope_pause_sampler *sampler, const char *sysfs, uint64_t now_ns,
			    struct rscope_port *port)
{
	int err = 0;

	if (now_ns >= pause->next_sample_ns)
		err = sample_links(pause, netdevs, sampler, sysfs, now_ns);
	for (int priority = 0; priority < RSCOPE_PAUSE_CLASSES; priority++)
		for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++)
			port->pause[priority][way] = (struct rscope_port_pause){
				pause->readings[rscope_pause_slot(priority, way,
								  RSCOPE_PAUSE_FRAMES)],
				pause->readings[rscope_pause_slot(priority, way,
								  RSCOPE_PAUSE_MICROSECONDS)],
				priority,
				way,
			};
	return err;
}

void rscope_pause_links_suspend(struct rscope_pause_links *pause)
{
	for (size_t i = 0; i < pause->links.count; i++)
		feed_link(&pause->links.items[i], &(struct rscope_pause_sample){ 0 }, false, 0);
}
