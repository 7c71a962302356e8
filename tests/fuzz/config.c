// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's configuration file. It is taken, or refused in one line that is safe to print. */
#include "../../cmd/rdmascope/settings/table.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct command agent = { .name = "agent",
					      .options = FOR_LIVE | FOR_EITHER_SOURCE | FOR_AGENT };
	struct option_parser parser;
	struct settings settings = { .command = &agent };
	struct rscope_error error = { "" };

	open_parser(&parser, &agent, &settings);
	if (read_config(as_file(data, size), &parser, &error))
		require(*error.text && !strpbrk(error.text, "\033\n"));
	free_settings(&settings);
	return 0;
}
