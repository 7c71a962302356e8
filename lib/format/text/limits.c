// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/text/limits.h"

#include <string.h>

#include "format/format.h"

#define ROW "%-*s  %-8s  %-10s  %-8s  %-8s  %-9s  %s%s\n"

int rscope_write_limits(FILE *out, const struct rscope_control *control, bool json)
{
	int width = sizeof("DESTINATION") - 1;

	if (json)
		return rscope_write_control_lists(out, control, "limits", 1);
	if (!control->limits.count) {
		fputs("No limits are set.\n", out);
		return 0;
	}
	for (size_t i = 0; i < control->limits.count; i++)
		width = rscope_max(width,
				   strlen(rscope_addr_text(&control->limits.items[i].dst).s));
	fprintf(out, ROW, width, "DESTINATION", "QP", "RATE", "ENDS IN", "SENT", "THROTTLED",
		"STATE", "");
	for (size_t i = 0; i < control->limits.count; i++) {
		const struct rscope_limit *limit = &control->limits.items[i];
		char qpn[16] = "all";

		if (limit->qpn)
			snprintf(qpn, sizeof(qpn), "%u", limit->qpn);
		fprintf(out, ROW, width, rscope_addr_text(&limit->dst).s, qpn,
			rscope_rate_text(limit->rate).s,
			limit->remaining_ns ? rscope_duration_text(limit->remaining_ns).s : "-",
			rscope_bytes_text((double)limit->pacing.bytes).s,
			rscope_duration_text(limit->pacing.throttled_ns).s,
			*limit->not_met ? "not met: " : "met", limit->not_met);
	}
	return 0;
}
