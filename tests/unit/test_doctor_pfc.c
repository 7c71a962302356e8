// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* DSCP to priority to PFC. No virtual netdev has DCB, so the settings are made up. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "doctor/checks.h"

/* By DSCP's top three bits, which is how NICs that trust DSCP start out. */
static struct rscope_dcb mapped(uint8_t pfc_enabled)
{
	struct rscope_dcb dcb = { .has_pfc = true,
				  .pfc_enabled = pfc_enabled,
				  .has_dscp_map = true };

	for (int dscp = 0; dscp < RSCOPE_DSCPS; dscp++)
		dcb.dscp_priority[dscp] = dscp / 8;
	return dcb;
}

static void expect(struct rscope_dcb dcb, unsigned int cm_tos, enum rscope_verdict verdict,
		   const char *value, const char *fix)
{
	struct rscope_checkup checkup = { 0 };

	rscope_judge_pfc(&(struct rscope_exam){ .checkup = &checkup }, "eth0", &dcb,
			 (struct rscope_set_class){ cm_tos, cm_tos ? "The RDMA CM" : NULL });
	assert_int_equal(checkup.checks.count, 1);
	assert_int_equal(checkup.checks.items->verdict, verdict);
	assert_string_equal(checkup.checks.items->value, value);
	assert_string_equal(checkup.checks.items->fix, fix);
	free(checkup.checks.items);
}

static void protected_dscps_are_listed(void **state)
{
	expect(mapped(0), 0, RSCOPE_FINE, "off", "");
	expect(mapped(1 << 3), 106, RSCOPE_FINE, "priority 3, DSCP 24-31", "");
	expect(mapped(1 << 3 | 1 << 7), 0, RSCOPE_FINE, "priority 3,7, DSCP 24-31,56-63", "");
}

static void traffic_that_misses_pfc_is_a_problem(void **state)
{
	struct rscope_dcb dcb = mapped(1 << 4);

	expect(dcb, 106, RSCOPE_PROBLEM, "priority 4, DSCP 32-39",
	       "dcb app replace dev eth0 dscp-prio 26:4");
	memset(dcb.dscp_priority + 32, -1, 8);
	expect(dcb, 0, RSCOPE_PROBLEM, "priority 4, DSCP none",
	       "dcb app replace dev eth0 dscp-prio 26:4");
	dcb.has_dscp_map = false;
	expect(dcb, 160, RSCOPE_UNAVAILABLE, "priority 4, DSCP none",
	       "dcb app replace dev eth0 dscp-prio 40:4");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(protected_dscps_are_listed),
		cmocka_unit_test(traffic_that_misses_pfc_is_a_problem),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
