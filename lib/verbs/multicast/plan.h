/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turning what the application asks for into a plan, whichever method then follows it. */
#pragma once

#include "verbs/multicast/group.h"

/* Fills in the port and the plan. Returns 0, or a worded errno if an attribute is wrong. */
int rscope_plan_group(struct rscope_multicast_group *group, const struct rscope_group_attr *attr);

/* Puts another QP in a member's place. It must fit the group as that is. */
int rscope_replan_member(struct rscope_multicast_group *group, __u32 index,
			 const struct rscope_member_description *description);
