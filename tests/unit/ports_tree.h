/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A made-up sysfs, and the ports read from it. Every test gets a new one. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "host/ports/ports.h"

struct ports_tree {
	char root[64];
	struct rscope_ports *ports;
	struct rscope_snapshot snapshot;
};

extern struct ports_tree ports_tree;

int ports_tree_setup(void **state);
int ports_tree_teardown(void **state);
#define PORTS_TEST(test) \
	cmocka_unit_test_setup_teardown(test, ports_tree_setup, ports_tree_teardown)

/* Paths start in SYSFS/class, and folders are made as needed. */
#define PORTS_PATH(argument) __attribute__((format(printf, argument, (argument) + 1)))
void ports_tree_write(const char *text, const char *path, ...) PORTS_PATH(2);
void ports_tree_count(uint64_t value, const char *path, ...) PORTS_PATH(2);
void ports_tree_link(const char *target, const char *path, ...) PORTS_PATH(2);
void ports_tree_remove(const char *path, ...) PORTS_PATH(1);

/* An active Ethernet port 1 with no counters. Either of @bus_driver and @netdev may be NULL. */
void ports_tree_device(const char *device, const char *bus_driver, const char *netdev);
void ports_tree_gid(const char *device, int index, const char *address, const char *netdev);

/* Lets a second pass, and reads the tree. */
void ports_tree_refresh(void);

/* These fail the test if there is no such thing. */
const struct rscope_port *ports_tree_port(const char *device);
const struct rscope_reading *ports_tree_other(const char *device, const char *name);
void ports_tree_expect_event(size_t index, const char *kind, const char *text);
