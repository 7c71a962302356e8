// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <string.h>

#include "common/perf.h"
#include "datapath/wire/base.h"

static const struct benchmark *const benchmarks[] = {
	&carc_benchmark,
	&indirect_benchmark,
	&multicast_benchmark,
#ifdef WITH_DGRAM
	&dgram_benchmark,
#endif
};

static void list_benchmarks(FILE *out)
{
	fputs("Usage: rdmascope-perf BENCHMARK [OPTION...] [HOST]\n\n", out);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(benchmarks); i++)
		fprintf(out, "  %-10s %s\n", benchmarks[i]->name, benchmarks[i]->summary);
	fputs("\n'rdmascope-perf BENCHMARK --help' has options and examples.\n", out);
}

static int run(int argc, char **argv)
{
	if (!argc) {
		list_benchmarks(stderr);
		return PERF_USAGE;
	}
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(benchmarks); i++)
		if (!strcmp(*argv, benchmarks[i]->name))
			return read_options(benchmarks[i], argc, argv) ? benchmarks[i]->run() : 0;
	if (strcmp(*argv, "--help") != 0 && strcmp(*argv, "-h") != 0)
		quit(PERF_USAGE, "'%s' is not a benchmark; 'rdmascope-perf --help' lists them",
		     *argv);
	list_benchmarks(stdout);
	return 0;
}

int main(int argc, char **argv)
{
	int status = run(argc - 1, argv + 1);

	if ((fflush(stdout) || ferror(stdout)) && errno != EPIPE)
		refuse("the results were not written: %m; send standard output somewhere else");
	return status;
}
