// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/ports/links.h"

#include <fcntl.h>
#include <string.h>

#include "util/sysfs.h"

static int index_of(const struct rscope_link_claims *claims, const char *netdev)
{
	for (size_t i = 0; i < claims->netdevs.count; i++)
		if (!strcmp(claims->netdevs.names[i], netdev))
			return (int)i;
	return -1;
}

/* Hardware comes before software, then the link's own PCI function, then its own port. */
static uint8_t strength_of(int device, const struct rscope_port *port, const char *netdev)
{
	int on_bus = rscope_sysfs_open(device, "device/net/%s", netdev);

	rscope_sysfs_close(on_bus);
	return !port->software << 2 | (on_bus >= 0) << 1 | !strcmp(port->netdev, netdev);
}

static void claim_under(const char *sysfs, int device, const struct rscope_port *port,
			const char *upper, struct rscope_link_claims *claims)
{
	struct rscope_netdevs physical;

	rscope_netdev_physical(sysfs, upper, &physical);
	for (size_t i = 0; i < physical.count && claims->netdevs.count < RSCOPE_MOST_LOWERS; i++) {
		if (index_of(claims, physical.names[i]) >= 0)
			continue;
		claims->strength[claims->netdevs.count] =
			strength_of(device, port, physical.names[i]);
		memcpy(claims->netdevs.names[claims->netdevs.count++], physical.names[i],
		       RSCOPE_NETDEV_NAME);
	}
}

void rscope_claim_links(const char *sysfs, int device, const struct rscope_port *port,
			struct rscope_link_claims *claims)
{
	const char *previous = port->netdev;

	claims->netdevs.count = 0;
	/* A VF shares its PF's link, and any pause that it shows is the PF's. */
	if (*port->parent)
		return;
	claim_under(sysfs, device, port, port->netdev, claims);
	/* The first GID of a bonded device may name just one of its links. */
	for (size_t i = 0; i < port->gids.count; i++) {
		if (strcmp(port->gids.items[i].netdev, previous) != 0)
			claim_under(sysfs, device, port, port->gids.items[i].netdev, claims);
		previous = port->gids.items[i].netdev;
	}
}

static void withdraw(struct rscope_link_claims *claims, size_t index)
{
	size_t last = --claims->netdevs.count;

	memmove(claims->netdevs.names[index], claims->netdevs.names[last], RSCOPE_NETDEV_NAME);
	claims->strength[index] = claims->strength[last];
}

void rscope_settle_claims(struct rscope_link_claims *earlier, struct rscope_link_claims *later)
{
	for (size_t i = later->netdevs.count; i-- > 0;) {
		int rival = index_of(earlier, later->netdevs.names[i]);

		if (rival < 0)
			continue;
		if (later->strength[i] > earlier->strength[rival])
			withdraw(earlier, rival);
		else
			withdraw(later, i);
	}
}

static void follow_state(struct rscope_link_history *history, uint64_t now_ns,
			 const struct rscope_port *port, struct rscope_host *host)
{
	if (!*port->state || !strcmp(history->state, port->state))
		return;
	if (*history->state)
		rscope_host_note_event(host, now_ns, port, "link", "The link went from %s to %s",
				       history->state, port->state);
	history->downs_seen += !strcmp(history->state, "ACTIVE");
	memcpy(history->state, port->state, sizeof(history->state));
}

static void follow_carrier(struct rscope_link_history *history, const char *sysfs, uint64_t now_ns,
			   const struct rscope_port *port)
{
	uint64_t raw;
	int folder;

	if (!*port->netdev)
		return;
	if (*history->netdev && strcmp(history->netdev, port->netdev) != 0)
		rscope_meter_suspend(&history->carrier_downs);
	memcpy(history->netdev, port->netdev, sizeof(history->netdev));
	folder = rscope_sysfs_open(AT_FDCWD, "%s/class/net/%s", sysfs, port->netdev);
	if (!rscope_sysfs_number(folder, "carrier_down_count", &raw))
		rscope_meter_feed(&history->carrier_downs, NULL, raw, now_ns);
	rscope_sysfs_close(folder);
}

/*
 * Each witness misses some: the state a flap between two looks, the carrier a port taken down by
 * hand, the driver's counter everything once it sticks. So the one that has seen most is believed.
 */
void rscope_follow_link(struct rscope_link_history *history, const char *sysfs, uint64_t now_ns,
			struct rscope_port *port, struct rscope_host *host)
{
	struct rscope_reading *reading = &port->counters[RSCOPE_PORT_LINK_DOWNS];
	const struct rscope_reading *carrier = &history->carrier_downs.reading;
	bool saturated = reading->state == RSCOPE_SATURATED;
	uint64_t gained;

	follow_state(history, now_ns, port, host);
	follow_carrier(history, sysfs, now_ns, port);
	if (!history->downs.has_raw) {
		if (!rscope_has_total(reading) && !rscope_has_total(carrier) && !*history->state)
			return;
		history->downs_before = rscope_has_total(reading) ? reading->total : carrier->total;
	}
	gained = rscope_max(history->downs_seen, rscope_max(reading->gained, carrier->gained));
	rscope_meter_feed(&history->downs,
			  &(struct rscope_counter_shape){
				  .ceiling = saturated ? history->downs_before + gained : 0 },
			  history->downs_before + gained, now_ns);
	*reading = history->downs.reading;
}
