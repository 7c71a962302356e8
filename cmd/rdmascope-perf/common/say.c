// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What every part needs: a way to complain, a way to end, and the time. */
#include <stdarg.h>
#include <stdlib.h>

#include "perf.h"
#include "util/clock.h"
#include "util/text.h"

static void say_list(const char *format, va_list arguments)
{
	char line[1024];

	vsnprintf(line, sizeof(line), format, arguments);
	rscope_defuse(line);
	fprintf(stderr, "rdmascope-perf: %s\n", line);
}

void say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say_list(format, arguments);
	va_end(arguments);
}

void quit(enum perf_status status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say_list(format, arguments);
	va_end(arguments);
	_Exit(status);
}

void *allocated(void *memory)
{
	if (!memory)
		refuse("out of memory; ask for smaller buffers or a shorter run");
	return memory;
}

uint64_t now_ns(void)
{
	return rscope_clock(CLOCK_MONOTONIC);
}
