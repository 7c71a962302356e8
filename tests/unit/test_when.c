// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Times as people type them. */
#include <stdlib.h>
#include <time.h>

#include "rig.h"
#include "util/text.h"
#include "util/when.h"

static void journalctls_forms_are_taken(void **state)
{
	/* It is half past midnight on the first of March, locally. */
	static const char *const cases[][2] = {
		{ "now", "2026-02-28T22:30:00" },
		{ "04:35", "2026-03-01T02:35:00" },
		{ "4:35:10", "2026-03-01T02:35:10" },
		{ "04:35:10.5 UTC", "2026-02-28T04:35:10" },
		{ "04:35Z", "2026-02-28T04:35:00" },
		{ "today", "2026-02-28T22:00:00" },
		{ "Yesterday 23:00", "2026-02-28T21:00:00" },
		{ "tomorrow", "2026-03-01T22:00:00" },
		{ "-10m", "2026-02-28T22:20:00" },
		{ "10 min ago", "2026-02-28T22:20:00" },
		{ "1h 30min ago", "2026-02-28T21:00:00" },
		{ "-1week2d", "2026-02-19T22:30:00" },
		{ "2026-01-31 14:05", "2026-01-31T12:05:00" },
		{ "2026-01-31 14:05:00 UTC", "2026-01-31T14:05:00" },
	};
	static const char *const refused[] = { "",	"-",	    "ago",	" ago",
					       "24:00", "4:",	    "10 min",	"-10 parsecs",
					       "-1h 5", "-100000d", "todayish", "10m ago ago",
					       "-.",	"-1e999s" };
	uint64_t now_ns, ns;

	setenv("TZ", "EET-2", 1);
	tzset();
	assert_true(rscope_time_parse("2026-02-28T22:30:00Z", &now_ns));
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(cases); i++)
		if (!rscope_when_parse(cases[i][0], now_ns, &ns) ||
		    strncmp(rscope_time_text(ns).s, cases[i][1], 19) != 0)
			fail_msg("'%s' is not taken as %s", cases[i][0], cases[i][1]);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(refused); i++)
		if (rscope_when_parse(refused[i], now_ns, &ns))
			fail_msg("'%s' is taken", refused[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(journalctls_forms_are_taken) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
