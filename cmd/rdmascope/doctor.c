// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "doctor/doctor.h"

#include "common/command.h"
#include "format/text/checkup.h"

static bool has_problem(const struct rscope_checkup *checkup)
{
	for (size_t i = 0; i < checkup->checks.count; i++)
		if (checkup->checks.items[i].verdict == RSCOPE_PROBLEM)
			return true;
	return false;
}

static int run_doctor(struct settings *settings)
{
	struct rscope_doctor_options options = { settings->source.host.sysfs,
						 settings->peer.bits ? &settings->peer.addr : NULL,
						 settings->source.host.own_sysfs };
	struct rscope_checkup checkup = { 0 };
	struct rscope_error error;
	int err = rscope_doctor(&options, &checkup, &error), status;

	if (!err && rscope_write_checkup(stdout, &checkup, settings->json))
		err = rscope_out_of_memory(&error);
	status = err ? complain(&error, EXIT_REFUSED) : flush_output();
	if (!status && has_problem(&checkup))
		status = EXIT_FINDINGS;
	free(checkup.checks.items);
	return status;
}

const struct command doctor_command = {
	.name = "doctor",
	.synopsis = "[--peer ADDR] [OPTION...]",
	.summary = "Say what can be seen and controlled on this host, and how to fix what cannot.",
	.examples = "  rdmascope doctor\n"
		    "  rdmascope doctor --peer 192.0.2.7 --json\n",
	.options = FOR_SYSFS | FOR_JSON | FOR_DOCTOR,
	.run = run_doctor,
};
