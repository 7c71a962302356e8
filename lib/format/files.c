// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "format/rotation.h"
#include "util/clock.h"

/* Less the umask. */
#define NEW_FILE_MODE 0644

/* A pipe's size, so that a slow reader is seen to move. */
#define STREAM_PIECE 65536

int rscope_write_to_fd(int fd, rscope_content *write, const void *context)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0), err;
	FILE *out = copy < 0 ? NULL : fdopen(copy, "w");

	if (!out) {
		err = -errno;
		if (copy >= 0)
			close(copy);
		return err;
	}
	err = write(out, context);
	if (!err && (fflush(out) || ferror(out)))
		err = -(errno ?: EIO);
	if (fclose(out) && !err)
		err = -errno;
	return err;
}

int rscope_make_record(struct rscope_record *record, rscope_content *write, const void *context)
{
	FILE *memory;
	int err;

	*record = (struct rscope_record){ 0 };
	memory = open_memstream(&record->bytes, &record->size);
	if (!memory)
		return -ENOMEM;
	err = write(memory, context);
	return ferror(memory) | fclose(memory) ? -ENOMEM : err;
}

static int write_pieces(int fd, struct rscope_record *record, size_t piece)
{
	for (size_t done = 0; done < record->size;) {
		ssize_t bytes =
			write(fd, record->bytes + done, rscope_min(record->size - done, piece));

		if (bytes < 0 && errno != EAGAIN)
			return -errno;
		if (bytes < 0) {
			poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1);
			continue;
		}
		done += bytes;
		__atomic_store_n(&record->moved_ns, rscope_clock(CLOCK_MONOTONIC),
				 __ATOMIC_RELAXED);
	}
	return 0;
}

int rscope_write_record(int fd, struct rscope_record *record)
{
	return write_pieces(fd, record, STREAM_PIECE);
}

int rscope_create_file(int folder, const char *name, const struct stat *old, mode_t new_mode)
{
	mode_t mode = old->st_mode & ACCESSPERMS;
	int fd = openat(folder, name, O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC,
			old->st_ino ? 0 : new_mode);

	if (fd < 0 || !old->st_ino)
		return fd < 0 ? -errno : fd;
	/* Only root may give a file away. What one group could do must not pass to another. */
	if (fchown(fd, old->st_uid, old->st_gid) && fchown(fd, -1, old->st_gid))
		mode = (mode & ~S_IRWXG) | (mode & S_IRWXO) << 3;
	fchmod(fd, mode);
	return fd;
}

static int replace(const struct rscope_destination *to, struct rscope_record *record,
		   mode_t new_mode)
{
	char unfinished[PATH_MAX + sizeof(RSCOPE_UNFINISHED_SUFFIX)];
	int fd, err;

	/* The name is always the same, so that what killed processes leave does not pile up. */
	sprintf(unfinished, "%s" RSCOPE_UNFINISHED_SUFFIX, to->name);
	unlinkat(to->folder, unfinished, 0);
	fd = rscope_create_file(to->folder, unfinished, &to->file, new_mode);
	if (fd < 0)
		return fd;
	err = write_pieces(fd, record, record->size);
	if (close(fd) && !err)
		err = -errno;
	if (!err && renameat(to->folder, unfinished, to->folder, to->name))
		err = -errno;
	if (err)
		unlinkat(to->folder, unfinished, 0);
	return err;
}

int rscope_replace_file(const struct rscope_destination *to, struct rscope_record *record)
{
	return replace(to, record, NEW_FILE_MODE);
}

int rscope_replace_private_file(const struct rscope_destination *to, struct rscope_record *record)
{
	return replace(to, record, S_IRUSR | S_IWUSR);
}

/* Returns 1 if the file starts with something other than @header, 0 if not, or a negative errno. */
static int has_other_header(const struct rscope_destination *to, const struct rscope_record *header)
{
	int fd, result;
	ssize_t bytes;
	char *start;

	if (!header->size || !S_ISREG(to->file.st_mode) || !to->file.st_size)
		return 0;
	fd = openat(to->folder, to->name,
		    O_RDONLY | O_NONBLOCK | O_CLOEXEC | (to->is_stream ? 0 : O_NOFOLLOW));
	if (fd < 0)
		return -errno;
	start = malloc(header->size);
	bytes = start ? read(fd, start, header->size) : -1;
	if (bytes < 0)
		result = -errno;
	else
		result = (size_t)bytes < header->size || memcmp(start, header->bytes, bytes) != 0;
	free(start);
	close(fd);
	return result;
}

/* It takes no part in the rotation, which would delete it or another file. */
static int set_aside(const struct rscope_destination *to, unsigned int *number)
{
	char name[PATH_MAX + sizeof(RSCOPE_SET_ASIDE_SUFFIX "4294967295")];
	unsigned int unused = 0;
	struct stat status;

	do
		sprintf(name, "%s" RSCOPE_SET_ASIDE_SUFFIX "%u", to->name, ++unused);
	while (!fstatat(to->folder, name, &status, AT_SYMLINK_NOFOLLOW));
	if (errno != ENOENT || renameat(to->folder, to->name, to->folder, name))
		return -errno;
	*number = unused;
	return 0;
}

/* Returns a descriptor, or a negative errno. */
static int open_journal(const struct rscope_destination *to,
			const struct rscope_journal_limits *limits, size_t more, bool *rotated)
{
	const struct stat *file = &to->file;
	bool is_full =
		limits->max_bytes && file->st_size && file->st_size + more > limits->max_bytes;
	int fd;

	if (!file->st_ino)
		return rscope_create_file(to->folder, to->name, file, NEW_FILE_MODE);
	*rotated = is_full;
	if (is_full)
		return rscope_rotate(to, limits)
			       ?: rscope_create_file(to->folder, to->name, file, NEW_FILE_MODE);
	fd = openat(to->folder, to->name, O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* A process that was killed while writing leaves a line unfinished. It must not spoil the next. */
static int end_last_line(int fd, off_t size)
{
	char last;

	if (pread(fd, &last, 1, size - 1) < 0)
		return -errno;
	return last == '\n' || write(fd, "\n", 1) == 1 ? 0 : -errno;
}

static int append_to_stream(const struct rscope_destination *to, struct rscope_record *header,
			    struct rscope_record *record)
{
	/* Opening a FIFO must not wait for a reader. */
	int fd = openat(to->folder, to->name,
			O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	int err;

	if (fd < 0)
		return -errno;
	err = to->file.st_size ? 0 : rscope_write_record(fd, header);
	err = err ?: rscope_write_record(fd, record);
	close(fd);
	return err;
}

int rscope_append_to_file(const struct rscope_destination *to,
			  const struct rscope_journal_limits *limits, struct rscope_record *header,
			  struct rscope_record *record, struct rscope_appended *done)
{
	int differs = has_other_header(to, header), fd, err;
	off_t size;

	if (differs < 0)
		return differs;
	if (to->is_stream)
		return differs ? -RSCOPE_OTHER_HEADER : append_to_stream(to, header, record);
	if (differs)
		fd = set_aside(to, &done->set_aside_as)
			     ?: rscope_create_file(to->folder, to->name, &to->file, NEW_FILE_MODE);
	else
		fd = open_journal(to, limits, record->size, &done->rotated);
	if (fd < 0)
		return fd;
	size = lseek(fd, 0, SEEK_END);
	err = size ? end_last_line(fd, size) : rscope_write_record(fd, header);
	err = err ?: write_pieces(fd, record, record->size);
	if (err && ftruncate(fd, size))
		err = -errno;
	close(fd);
	return err;
}
