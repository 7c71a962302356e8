// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "log.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "format/files.h"
#include "util/clock.h"
#include "util/text.h"

#define ROOM (1 << 20)
#define PATIENCE_NS RSCOPE_SECOND
#define NAP_US 2000

/* It lasts as long as the process, since a thread that is stuck may yet have something to say. */
static struct rscope_spool *spool;
static struct stat log_file;
static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;

void tell(const char *format, ...)
{
	struct rscope_record record = { 0 };
	va_list arguments;
	char line[2048];

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	rscope_defuse(line);
	if (!spool) {
		fprintf(stderr, "rdmascope: %s\n", line);
	} else if (asprintf(&record.bytes, "rdmascope: %s\n", line) >= 0) {
		record.size = strlen(record.bytes);
		rscope_spool_add(spool, &record);
	}
}

static void deliver(void *unused, struct rscope_record *record, uint64_t dropped)
{
	pthread_mutex_lock(&writing);
	if (dropped)
		dprintf(STDERR_FILENO,
			"rdmascope: %" PRIu64 " lines were dropped, since this log was not read\n",
			dropped);
	rscope_write_record(STDERR_FILENO, record);
	pthread_mutex_unlock(&writing);
}

int spool_log(struct rscope_error *error)
{
	static const struct rscope_spool_ops ops = { .deliver = deliver };

	fstat(STDERR_FILENO, &log_file);
	spool = rscope_spool_open(ROOM, &ops, NULL);
	return spool ? 0
		     : rscope_fail(error, errno, "cannot start a thread: %m; check 'ulimit -u'");
}

void drain_log(void)
{
	uint64_t end_ns = rscope_clock(CLOCK_MONOTONIC) + PATIENCE_NS, stalled_ns;

	while (rscope_spool_is_busy(spool, &stalled_ns) && rscope_clock(CLOCK_MONOTONIC) < end_ns)
		usleep(NAP_US);
}

void pause_log_for(const struct stat *file)
{
	if (rscope_is_same_file(file, &log_file))
		pthread_mutex_lock(&writing);
}

void resume_log_for(const struct stat *file)
{
	if (rscope_is_same_file(file, &log_file))
		pthread_mutex_unlock(&writing);
}
