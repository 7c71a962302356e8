// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "page_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "format/page/page.h"

#define SUFFIX ".html"

struct content {
	const struct rscope_snapshot *snapshot;
	const struct rscope_history *history;
};

/* Every rank of a job may have been given the same path. */
static bool may_be_shared(const struct settings *settings)
{
	return settings->command->options & FOR_TRACE;
}

/* "job.html" gives "job.HOST.1f2e3d4c.html". A PID would repeat in containers. */
static struct rscope_destination beside(const struct rscope_destination *to)
{
	struct rscope_destination own = { .folder = to->folder };
	const char *suffix = strrchr(to->name, '.');
	char host[HOST_NAME_MAX + 1] = "";
	uint32_t tag = getpid();

	gethostname(host, sizeof(host) - 1);
	host[strcspn(host, "./")] = '\0';
	if (getrandom(&tag, sizeof(tag), 0) < 0)
		tag = getpid();
	snprintf(own.name, sizeof(own.name), "%.*s.%s.%08x" SUFFIX,
		 (int)rscope_min(suffix ? (size_t)(suffix - to->name) : NAME_MAX, NAME_MAX / 2),
		 to->name, host, tag);
	return own;
}

/* '--html *.pcap' must not cost a capture. */
static bool holds_other_data(const struct rscope_destination *to)
{
	char start[sizeof(RSCOPE_PAGE_START)] = "";
	ssize_t length;
	int fd;

	if (!to->file.st_size)
		return false;
	fd = openat(to->folder, to->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return true;
	length = read(fd, start, sizeof(start) - 1);
	close(fd);
	return length < 0 || strcasecmp(start, RSCOPE_PAGE_START) != 0;
}

static int try_destination(const struct rscope_destination *to, struct rscope_error *error)
{
	struct rscope_destination trial = beside(to);
	struct stat report;
	int err;

	if (!fstat(STDOUT_FILENO, &report) && !S_ISCHR(report.st_mode) &&
	    rscope_is_same_file(&report, &to->file))
		return rscope_fail(error, EINVAL, "standard output goes there too");
	if (S_ISDIR(to->file.st_mode))
		return rscope_fail(error, EISDIR, "%s", strerror(EISDIR));
	if (to->is_stream)
		return faccessat(to->folder, to->name, W_OK, AT_EACCESS)
			       ? rscope_fail(error, errno, "%m")
			       : 0;
	if (holds_other_data(to))
		return rscope_fail(error, EEXIST, "it exists, and is not a page");
	err = rscope_replace_file(&trial, &(struct rscope_record){ 0 });
	if (err)
		return rscope_fail(error, -err, "%s", strerror(-err));
	unlinkat(trial.folder, trial.name, 0);
	return 0;
}

static int word_failure(const struct settings *settings, int err, const char *cause,
			struct rscope_error *error)
{
	return rscope_fail(error, -err, "cannot write the page to %s: %s; give --html another file",
			   settings->html_path, cause);
}

int check_page_file(const struct settings *settings, struct rscope_error *error)
{
	struct rscope_destination to;
	struct rscope_error cause;
	int err;

	if (!settings->html_path)
		return 0;
	if (!strcmp(settings->html_path, "-"))
		return word_failure(settings, -EINVAL, "standard output is not for the page",
				    error);
	err = rscope_find_destination(settings->html_path, &to, &cause);
	err = err ?: try_destination(&to, &cause);
	rscope_close_destination(&to);
	return err ? word_failure(settings, err, cause.text, error) : 0;
}

static int write_content(FILE *out, const void *context)
{
	const struct content *content = context;

	return rscope_write_page(out, content->snapshot, content->history);
}

/* A link never replaces a file, even over NFS, so only one rank gets the name. */
static int store_shared(const struct settings *settings, const struct rscope_destination *to,
			struct rscope_record *record)
{
	struct rscope_destination own = beside(to);
	int err = rscope_replace_file(&own, record);

	if (err)
		return err;
	if (!linkat(own.folder, own.name, to->folder, to->name, 0))
		unlinkat(own.folder, own.name, 0);
	else
		tell("%s %s, so this page is %s in the same folder", settings->html_path,
		     errno == EEXIST ? "exists already" : "cannot be claimed", own.name);
	return 0;
}

static int store(const struct settings *settings, const struct rscope_destination *to,
		 struct rscope_record *record)
{
	int fd, err;

	if (!to->is_stream)
		return may_be_shared(settings) ? store_shared(settings, to, record)
					       : rscope_replace_file(to, record);
	fd = openat(to->folder, to->name, O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	err = rscope_write_record(fd, record);
	close(fd);
	return err;
}

int write_page_file(const struct settings *settings, const struct rscope_snapshot *snapshot,
		    const struct rscope_history *history)
{
	struct rscope_record record = { 0 };
	struct rscope_error cause, error;
	struct rscope_destination to;
	int err;

	if (!settings->html_path)
		return 0;
	err = rscope_find_destination(settings->html_path, &to, &cause);
	err = err
		      ?: rscope_make_record(&record, write_content,
					    &(struct content){ snapshot, history });
	err = err ?: store(settings, &to, &record);
	rscope_close_destination(&to);
	free(record.bytes);
	if (!err)
		return 0;
	word_failure(settings, err, *cause.text ? cause.text : strerror(-err), &error);
	return complain(&error, EXIT_REFUSED);
}
