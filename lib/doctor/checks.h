/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the doctor's checks share. */
#pragma once

#include "doctor/doctor.h"
#include "net/netdev.h"

#define RSCOPE_PRINTF(n) __attribute__((format(printf, n, (n) + 1)))

struct rscope_exam {
	const char *sysfs;
	const struct rscope_host *host;
	const struct rscope_port *port; /* being checked; NULL for the host as a whole */
	struct rscope_checkup *checkup;
	bool can_hook;
	bool out_of_memory;
};

/* Adds a check. The next two complete the one that was added last. */
RSCOPE_PRINTF(4)
void rscope_exam_say(struct rscope_exam *exam, const char *id, enum rscope_verdict verdict,
		     const char *format, ...);
RSCOPE_PRINTF(2) void rscope_exam_value(struct rscope_exam *exam, const char *format, ...);

/* Names in it must be rscope_quoted(). A command that does not fit is left out, never cut. */
RSCOPE_PRINTF(2) void rscope_exam_fix(struct rscope_exam *exam, const char *format, ...);

/* A device's or netdev's name as one word of a shell command. */
struct rscope_word {
	char s[4 * RSCOPE_DEVICE_NAME + 3];
};

struct rscope_word rscope_quoted(const char *name);

bool rscope_is_roce(const struct rscope_exam *exam, const struct rscope_port *port);

/* A file of the port's device, as rscope_sysfs_text() reads it. */
RSCOPE_PRINTF(3)
struct rscope_text rscope_device_text(const struct rscope_exam *exam,
				      const struct rscope_port *port, const char *format, ...);

/* 0 if it is not known. */
uint32_t rscope_netdev_mtu(const struct rscope_exam *exam, const char *netdev);

/* The largest RoCE MTU that fits in an IP packet of @mtu bytes, or 0 if none does. */
uint32_t rscope_roce_mtu(const struct rscope_port *port, uint32_t mtu);

void rscope_check_port(struct rscope_exam *exam);
void rscope_check_link(struct rscope_exam *exam);
void rscope_check_counters(struct rscope_exam *exam);
void rscope_check_mtu(struct rscope_exam *exam);
void rscope_check_pfc(struct rscope_exam *exam);
void rscope_check_peer(struct rscope_exam *exam, const struct rscope_addr *peer);

/* A traffic class that is set for the host, and not by each application. */
struct rscope_set_class {
	unsigned int tos;
	const char *sender; /* "The RDMA CM"; NULL if none is set */
};

/* The part of the PFC check that comes after asking the kernel. */
void rscope_judge_pfc(struct rscope_exam *exam, const char *netdev, const struct rscope_dcb *dcb,
		      struct rscope_set_class set);
