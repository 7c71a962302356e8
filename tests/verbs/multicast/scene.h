/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every case starts from: described members, and the attributes of a group of them. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "mock.h"
#include "nic.h"

#define MEMBERS 3
#define DEPTH 20   /* over one batch */
#define LENGTH 100 /* of the first member's buffer; each later one has a byte more */

struct scene {
	struct ibv_mr regions[RSCOPE_MAX_MEMBERS];
	struct rscope_member_attr members[RSCOPE_MAX_MEMBERS];
	struct rscope_member_description descriptions[RSCOPE_MAX_MEMBERS];
	struct rscope_invitation invitations[RSCOPE_MAX_MEMBERS];
	struct rscope_group_attr attr;
	struct rscope_multicast_group *group;
	struct nic_qp *senders; /* the QPs that follow the members' */
};

extern struct scene scene;

void set_scene(unsigned int members);
int set_up(void **state);
int tear_down(void **state);

/* Returns 0 or errno. */
int create(void);
int join(unsigned int member, unsigned int invitation);
void create_and_start(void);
struct rscope_member_status status_of(unsigned int member);

/* Forms a group with @flags, traffic class 106 and SL 3, and checks what all of the QPs have. */
void assert_priority(unsigned int flags, uint8_t traffic_class, uint8_t sl);

#define assert_refused(call, code, words)                            \
	do {                                                         \
		assert_int_equal(call, code);                        \
		assert_non_null(strstr(rscope_last_error(), words)); \
	} while (0)

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int run_forming_cases(void);
int run_replicated_cases(void);
int run_unicast_cases(void);
