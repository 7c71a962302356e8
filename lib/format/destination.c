// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The kernel's fs.protected_* settings would do, but they are often off, and realpath() and
 * rename() go round them. So the path is walked here, a name at a time, by the same rule.
 */
#include "format/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "util/descriptor.h"

#define MOST_LINKS 40
#define SHARED_FOLDER (S_ISVTX | S_IWOTH)

bool rscope_is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino && a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

static bool is_planted(int folder, const struct stat *file)
{
	struct stat status;

	return !fstat(folder, &status) && (status.st_mode & SHARED_FOLDER) == SHARED_FOLDER &&
	       file->st_uid != geteuid() && file->st_uid != status.st_uid;
}

/* A link there, such as a descriptor's, leads to a thing and not to a path. */
static bool is_in_proc(int folder)
{
	struct statfs kind;

	return !fstatfs(folder, &kind) && kind.f_type == PROC_SUPER_MAGIC;
}

static int enter(struct rscope_destination *to, const char *name, int flags)
{
	int folder = openat(*name == '/' ? AT_FDCWD : to->folder, name,
			    O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

	if (folder < 0)
		return -errno;
	rscope_close_if_open(&to->folder);
	to->folder = folder;
	return 0;
}

/* Makes what is left to walk @first and then @rest, with no empty or "." names. */
static int set_route(struct rscope_destination *to, const char *first, const char *rest)
{
	char route[PATH_MAX], *left = route, *end = to->name;
	const char *name;

	if (snprintf(route, sizeof(route), "%s/%s", first, rest) >= (int)sizeof(route))
		return -ENAMETOOLONG;
	*end = '\0';
	while ((name = strsep(&left, "/")))
		if (*name && strcmp(name, ".") != 0)
			end += sprintf(end, "%s%s", end == to->name ? "" : "/", name);
	return *first == '/' ? enter(to, "/", 0) : 0;
}

static int follow(struct rscope_destination *to, const char *name, const char *rest)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(to->folder, name, target, sizeof(target) - 1);

	if (length < 0)
		return -errno;
	target[length] = '\0';
	return set_route(to, target, rest);
}

/* Takes the next name. Returns 1 if there are more, 0 at the end, or a negative errno. */
static int step(struct rscope_destination *to, int *links, struct rscope_error *error)
{
	char route[PATH_MAX], *rest = memcpy(route, to->name, strlen(to->name) + 1);
	const char *name = strsep(&rest, "/");
	struct stat file;
	bool is_link;

	if (!*name)
		return -EISDIR;
	if (fstatat(to->folder, name, &file, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT && !rest ? 0 : -errno;
	is_link = S_ISLNK(file.st_mode);
	if ((is_link || !rest) && is_planted(to->folder, &file))
		return rscope_fail(
			error, EPERM,
			"'%s' belongs to user %u, in a folder that anybody can write to (remove it, or use a folder of your own)",
			name, file.st_uid);
	if (is_link && !is_in_proc(to->folder))
		return ++*links > MOST_LINKS ? -ELOOP : follow(to, name, rest ?: "") ?: 1;
	if (rest)
		return enter(to, name, is_link ? 0 : O_NOFOLLOW) ?: set_route(to, rest, "") ?: 1;
	to->is_stream = !S_ISREG(file.st_mode);
	to->file = file;
	return is_link && fstatat(to->folder, name, &to->file, 0) ? -errno : 0;
}

int rscope_find_destination(const char *path, struct rscope_destination *to,
			    struct rscope_error *error)
{
	int links = 0, result;

	*to = (struct rscope_destination){ .folder = open(".", O_PATH | O_CLOEXEC) };
	*error->text = '\0';
	result = set_route(to, path, "") ?: 1;
	while (result > 0)
		result = step(to, &links, error);
	if (result && !*error->text)
		rscope_fail(error, -result, "%s", strerror(-result));
	return result;
}

void rscope_close_destination(struct rscope_destination *to)
{
	rscope_close_if_open(&to->folder);
}

const char *rscope_name_suffix(const struct rscope_destination *a,
			       const struct rscope_destination *b)
{
	size_t length = strlen(a->name);
	struct stat here, there;

	if (fstat(a->folder, &here) || fstat(b->folder, &there) ||
	    !rscope_is_same_file(&here, &there) || strncmp(a->name, b->name, length) != 0)
		return NULL;
	return b->name + length;
}
