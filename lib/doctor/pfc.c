// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Follows a DSCP to its priority, and that to PFC. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "doctor/checks.h"
#include "util/sysfs.h"

struct ranges {
	char s[192];
};

/* "3", or "24-31,46". */
static struct ranges ranges_text(uint64_t bits)
{
	struct ranges text = { "" };
	size_t length = 0;

	for (int first = 0, last; first < RSCOPE_DSCPS; first = last + 1) {
		last = first;
		if (!(bits >> first & 1))
			continue;
		while (last + 1 < RSCOPE_DSCPS && bits >> (last + 1) & 1)
			last++;
		length += snprintf(text.s + length, sizeof(text.s) - length, "%s%d",
				   length ? "," : "", first);
		if (last > first)
			length += snprintf(text.s + length, sizeof(text.s) - length, "-%d", last);
	}
	return text;
}

static void suggest_mapping(struct rscope_exam *exam, const char *netdev, unsigned int dscp,
			    const struct rscope_dcb *dcb)
{
	rscope_exam_fix(exam, "dcb app replace dev %s dscp-prio %u:%d", rscope_quoted(netdev).s,
			dscp, __builtin_ctz(dcb->pfc_enabled));
}

void rscope_judge_pfc(struct rscope_exam *exam, const char *netdev, const struct rscope_dcb *dcb,
		      struct rscope_set_class set)
{
	struct ranges priorities = ranges_text(dcb->pfc_enabled);
	unsigned int set_dscp = set.tos >> RSCOPE_DSCP_SHIFT & (RSCOPE_DSCPS - 1);
	uint64_t dscps = rscope_protected_dscps(dcb);

	if (!dcb->pfc_enabled) {
		rscope_exam_say(
			exam, "pfc", RSCOPE_FINE,
			"PFC is off on %s. That suits a fabric that is meant to be lossy; a lossless one needs it on the priority that the switches protect.",
			netdev);
		rscope_exam_value(exam, "off");
		return;
	}
	if (!dcb->has_dscp_map) {
		rscope_exam_say(
			exam, "pfc", RSCOPE_UNAVAILABLE,
			"PFC protects priority %s on %s, but DCB has no DSCP table. Unless a VLAN tag or the firmware sets the priority, RDMA goes on priority 0.",
			priorities.s, netdev);
		suggest_mapping(exam, netdev, set_dscp ?: RSCOPE_USUAL_DSCP, dcb);
	} else if (!dscps) {
		rscope_exam_say(exam, "pfc", RSCOPE_PROBLEM,
				"PFC protects priority %s on %s, and no DSCP leads there.",
				priorities.s, netdev);
		suggest_mapping(exam, netdev, set_dscp ?: RSCOPE_USUAL_DSCP, dcb);
	} else if (set.sender && !(dscps >> set_dscp & 1)) {
		rscope_exam_say(
			exam, "pfc", RSCOPE_PROBLEM,
			"%s is set to send DSCP %u, but on %s only DSCP %s leads to a priority that PFC protects (%s).",
			set.sender, set_dscp, netdev, ranges_text(dscps).s, priorities.s);
		suggest_mapping(exam, netdev, set_dscp, dcb);
	} else {
		unsigned int example = set_dscp ?: RSCOPE_USUAL_DSCP;

		if (!(dscps >> example & 1))
			example = __builtin_ctzll(dscps);
		rscope_exam_say(
			exam, "pfc", RSCOPE_FINE,
			"On %s, DSCP %s leads to a priority that PFC protects (%s). Applications must send one of those: DSCP %u is traffic class %u.",
			netdev, ranges_text(dscps).s, priorities.s, example,
			example << RSCOPE_DSCP_SHIFT);
	}
	rscope_exam_value(exam, "priority %s, DSCP %s", priorities.s,
			  dscps ? ranges_text(dscps).s : "none");
}

/* The folder is there only if somebody has made it in order to set something. */
static struct rscope_set_class cm_default_class(const struct rscope_exam *exam)
{
	int folder = rscope_sysfs_open(AT_FDCWD, "%s/kernel/config/rdma_cm/%s/ports/%u",
				       exam->sysfs, exam->port->device, exam->port->number);
	uint64_t tos;
	int err = rscope_sysfs_number(folder, "default_roce_tos", &tos);

	rscope_sysfs_close(folder);
	return err || !tos ? (struct rscope_set_class){ 0 }
			   : (struct rscope_set_class){ (uint8_t)tos, "The RDMA CM" };
}

/* NVIDIA's own driver can give every QP one class, whatever its application asks for. */
static struct rscope_set_class check_forced_class(struct rscope_exam *exam)
{
	static const char global[] = "Global tclass=";
	struct rscope_text text =
		rscope_device_text(exam, exam->port, "tc/%u/traffic_class", exam->port->number);
	const char *number = text.s + strlen(global);
	unsigned int tos;

	if (strncmp(text.s, global, strlen(global)) != 0 || !isdigit((unsigned char)*number))
		return (struct rscope_set_class){ 0 };
	tos = (uint8_t)strtoul(number, NULL, 10);
	rscope_exam_say(
		exam, "tclass", RSCOPE_FINE,
		"The driver forces traffic class %u, which is DSCP %u, on every QP. What applications ask for, such as NCCL_IB_TC, is ignored.",
		tos, tos >> RSCOPE_DSCP_SHIFT);
	rscope_exam_value(exam, "%u", tos);
	return (struct rscope_set_class){ tos, "The driver" };
}

void rscope_check_pfc(struct rscope_exam *exam)
{
	struct rscope_set_class set = check_forced_class(exam);
	struct rscope_netdevs physical;

	if (!set.sender)
		set = cm_default_class(exam);
	rscope_netdev_physical(exam->sysfs, exam->port->netdev, &physical);
	for (size_t i = 0; i < physical.count; i++) {
		const char *netdev = physical.names[i];
		struct rscope_dcb dcb = { 0 };
		int err = rscope_netdev_is_ours(exam->sysfs, netdev)
				  ? rscope_netdev_dcb(netdev, &dcb)
				  : -ENODEV;

		if (!err && dcb.has_pfc) {
			rscope_judge_pfc(exam, netdev, &dcb, set);
			continue;
		}
		if (err == -ENODEV)
			rscope_exam_say(
				exam, "pfc", RSCOPE_UNAVAILABLE,
				"%s is not in this network namespace, so its DCB settings cannot be read.",
				netdev);
		else
			rscope_exam_say(exam, "pfc", RSCOPE_UNAVAILABLE,
					"%s does not report PFC through DCB (%s).", netdev,
					strerror(err ? -err : EOPNOTSUPP));
		rscope_exam_value(exam, "unknown");
	}
}
