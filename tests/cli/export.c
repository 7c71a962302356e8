// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Writes the JSON report on standard input as an agent would have in its other files, so that a
 * test can choose what the snapshot holds. Of several reports, it writes the last.
 *
 *   export csv
 *   export prometheus MAX_SERIES [per-qp]
 */
#include <string.h>

#include "format/format.h"
#include "format/json/read.h"
#include "format/prometheus/ledger.h"
#include "source/collect/collector.h"

static int write_as_asked(const struct rscope_snapshot *snapshot,
			  const struct rscope_ledger *ledger, int argc, char **argv)
{
	struct rscope_prometheus_options options = { .per_qp = argc > 3, .ledger = ledger };

	if (argc == 2 && !strcmp(argv[1], "csv"))
		return rscope_write_csv_header(stdout) ?: rscope_write_csv(stdout, snapshot);
	if (argc < 3 || strcmp(argv[1], "prometheus") != 0)
		return 1;
	options.max_series = strtoul(argv[2], NULL, 10);
	return rscope_write_prometheus(stdout, snapshot, &options);
}

int main(int argc, char **argv)
{
	struct rscope_collector_options options = { 0 };
	json_t *report = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL);
	struct rscope_snapshot snapshot = { 0 };
	struct rscope_pool flows = { 0 };
	struct rscope_collector collector;
	struct rscope_ledger ledger;
	int err = 0;

	if (!report)
		return 1;
	rscope_collector_init(&collector, &options, NULL, &snapshot);
	rscope_ledger_init(&ledger);
	for (; report; report = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL)) {
		err = err ?: rscope_read_json(&snapshot, &flows, report);
		err = err ?: rscope_collect_imported(&collector) ?: rscope_ledger_add(&ledger, &snapshot);
		json_decref(report);
	}
	err = err ?: write_as_asked(&snapshot, &ledger, argc, argv);
	rscope_ledger_free(&ledger);
	rscope_collector_free(&collector);
	rscope_snapshot_free(&snapshot);
	rscope_pool_clear(&flows);
	return err != 0;
}
