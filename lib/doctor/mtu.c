// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The RDMA MTU that follows from a netdev's, and whether the netdevs of a stack agree on it. */
#include <fcntl.h>
#include <string.h>

#include "doctor/checks.h"
#include "util/sysfs.h"

/* What drivers set aside for headers: the kernel's iboe_get_mtu(), and rxe's own figure. */
#define ROCE_HEADER_BYTES 96
#define RXE_HEADER_BYTES 80
#define SMALLEST_ROCE_MTU 256
#define LARGEST_ROCE_MTU 4096

uint32_t rscope_netdev_mtu(const struct rscope_exam *exam, const char *netdev)
{
	int folder = rscope_sysfs_open(AT_FDCWD, "%s/class/net/%s", exam->sysfs, netdev);
	uint64_t mtu;
	int err = rscope_sysfs_number(folder, "mtu", &mtu);

	rscope_sysfs_close(folder);
	return err || mtu > UINT32_MAX ? 0 : mtu;
}

uint32_t rscope_roce_mtu(const struct rscope_port *port, uint32_t mtu)
{
	uint32_t headers = strcmp(port->driver, "rxe") ? ROCE_HEADER_BYTES : RXE_HEADER_BYTES;

	for (uint32_t size = LARGEST_ROCE_MTU; size >= SMALLEST_ROCE_MTU; size /= 2)
		if (size + headers <= mtu)
			return size;
	return 0;
}

/* An upper netdev may be the smaller, as long as the device's packets still fit it. */
static bool report_mismatch(struct rscope_exam *exam, const char *upper, bool roce)
{
	uint32_t upper_mtu = rscope_netdev_mtu(exam, upper);
	struct rscope_netdevs lowers;

	rscope_netdev_physical(exam->sysfs, upper, &lowers);
	for (size_t i = 0; upper_mtu && i < lowers.count; i++) {
		const char *lower = lowers.names[i];
		uint32_t lower_mtu = rscope_netdev_mtu(exam, lower);
		const char *smaller = lower_mtu < upper_mtu ? lower : upper;
		bool outgrown = roce && rscope_roce_mtu(exam->port, upper_mtu) <
						rscope_roce_mtu(exam->port, lower_mtu);

		if (!lower_mtu || (upper_mtu <= lower_mtu && !outgrown))
			continue;
		rscope_exam_say(
			exam, "mtu", RSCOPE_PROBLEM,
			"%s has an MTU of %u, and %s under it has %u. Small messages will pass, and full packets may not.",
			upper, upper_mtu, lower, lower_mtu);
		rscope_exam_value(exam, "%u over %u", upper_mtu, lower_mtu);
		rscope_exam_fix(exam, "ip link set dev %s mtu %u", rscope_quoted(smaller).s,
				(uint32_t)rscope_max(upper_mtu, lower_mtu));
		return true;
	}
	return false;
}

void rscope_check_mtu(struct rscope_exam *exam)
{
	const struct rscope_port *port = exam->port;
	uint32_t mtu = rscope_netdev_mtu(exam, port->netdev);
	uint32_t roce_mtu = rscope_roce_mtu(port, mtu);
	bool roce = rscope_is_roce(exam, port);

	if (report_mismatch(exam, port->netdev, roce))
		return;
	for (size_t i = 0; i < port->gids.count; i++)
		if (rscope_is_routable(&port->gids.items[i]) &&
		    report_mismatch(exam, port->gids.items[i].netdev, roce))
			return;
	if (!mtu) {
		rscope_exam_say(exam, "mtu", RSCOPE_UNAVAILABLE, "The MTU of %s cannot be read.",
				port->netdev);
	} else if (!roce) {
		rscope_exam_say(exam, "mtu", RSCOPE_FINE, "%s has an MTU of %u.", port->netdev,
				mtu);
		rscope_exam_value(exam, "%u", mtu);
	} else if (roce_mtu) {
		rscope_exam_say(
			exam, "mtu", RSCOPE_FINE,
			"%s has an MTU of %u, so the RDMA MTU is %u. Peers and switches must carry that too.",
			port->netdev, mtu, roce_mtu);
		rscope_exam_value(exam, "%u, RDMA %u", mtu, roce_mtu);
	} else {
		rscope_exam_say(exam, "mtu", RSCOPE_PROBLEM,
				"%s has an MTU of %u, which is too small for RoCE.", port->netdev,
				mtu);
		rscope_exam_value(exam, "%u", mtu);
		rscope_exam_fix(exam, "ip link set dev %s mtu 1500", rscope_quoted(port->netdev).s);
	}
}
