// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "util/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/text.h"

int rscope_sysfs_open(int folder, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int length, opened;

	va_start(arguments, format);
	length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (length < 0 || length >= (int)sizeof(path))
		return -ENAMETOOLONG;
	opened = openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return opened < 0 ? -errno : opened;
}

void rscope_sysfs_close(int folder)
{
	if (folder >= 0)
		close(folder);
}

int rscope_sysfs_text(int folder, const char *path, char *text, size_t size)
{
	/* The tree need not be a real sysfs, and a FIFO in it must not hold us up. */
	int file = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	ssize_t length;

	*text = '\0';
	if (file < 0)
		return -errno;
	length = read(file, text, size - 1);
	if (length < 0)
		length = -errno;
	close(file);
	if (length < 0)
		return (int)length;
	text[length] = '\0';
	text[strcspn(text, "\n")] = '\0';
	rscope_defuse(text);
	return 0;
}

static bool parse_number(const char *text, uint64_t *value)
{
	if (!*text || text[strspn(text, "0123456789")])
		return false;
	errno = 0;
	*value = strtoull(text, NULL, 10);
	return !errno;
}

int rscope_sysfs_number(int folder, const char *path, uint64_t *value)
{
	char text[32];
	int err = rscope_sysfs_text(folder, path, text, sizeof(text));

	if (err)
		return err;
	return parse_number(text, value) ? 0 : -ENODATA;
}

int rscope_sysfs_link(int folder, const char *path, char *name, size_t size)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(folder, path, target, sizeof(target) - 1);
	const char *slash;

	*name = '\0';
	if (length < 0)
		return -errno;
	target[length] = '\0';
	slash = strrchr(target, '/');
	rscope_sysfs_copy_name(name, size, slash ? slash + 1 : target);
	return 0;
}

DIR *rscope_sysfs_list(int folder, const char *path)
{
	int opened = rscope_sysfs_open(folder, "%s", path);
	DIR *listing = opened < 0 ? NULL : fdopendir(opened);

	if (!listing)
		rscope_sysfs_close(opened);
	return listing;
}

const char *rscope_sysfs_next(DIR **listing)
{
	const struct dirent *entry;

	while (*listing && (entry = readdir(*listing)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return entry->d_name;
	rscope_sysfs_stop(listing);
	return NULL;
}

void rscope_sysfs_stop(DIR **listing)
{
	if (*listing)
		closedir(*listing);
	*listing = NULL;
}

bool rscope_sysfs_index(const char *name, uint32_t *index)
{
	uint64_t value;

	if (!parse_number(name, &value) || value > UINT32_MAX || (name[0] == '0' && name[1]))
		return false;
	*index = value;
	return true;
}

void rscope_sysfs_copy_name(char *to, size_t size, const char *name)
{
	size_t length = strnlen(name, size - 1);

	memcpy(to, name, length);
	to[length] = '\0';
	rscope_defuse(to);
}
