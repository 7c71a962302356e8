// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/group.h"

/* Records are structs as they lie in memory. Raise this when one changes its meaning. */
#define FORMAT 0x7264680000000001ULL

struct path {
	char s[PATH_MAX];
};

static struct path path_beside(const char *socket_path)
{
	struct path path;

	snprintf(path.s, sizeof(path.s), "%s.handover", socket_path);
	return path;
}

int rscope_handover_create(struct rscope_handover *handover, const char *socket_path,
			   uint64_t until_ns)
{
	struct path path = path_beside(socket_path);
	uint64_t head[] = { FORMAT, until_ns };
	int fd;

	/* It has the groups' keys, and the folder may be a shared one. */
	unlink(path.s);
	fd = open(path.s, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	*handover = (struct rscope_handover){ .file = fd < 0 ? NULL : fdopen(fd, "w"),
					      .until_ns = until_ns };
	if (!handover->file)
		return -errno;
	fwrite(head, sizeof(head), 1, handover->file);
	return 0;
}

void rscope_handover_put(struct rscope_handover *handover, enum rscope_saved_kind kind,
			 const void *record, size_t size)
{
	fwrite(&(struct rscope_record_head){ kind, size }, sizeof(handover->next), 1,
	       handover->file);
	fwrite(record, size, 1, handover->file);
}

int rscope_handover_close(struct rscope_handover *handover)
{
	bool failed = ferror(handover->file);

	return fclose(handover->file) || failed ? -EIO : 0;
}

static void read_head(struct rscope_handover *handover)
{
	if (fread(&handover->next, sizeof(handover->next), 1, handover->file) != 1)
		handover->next.kind = 0;
}

bool rscope_handover_open(struct rscope_handover *handover, const char *socket_path,
			  uint64_t now_ns)
{
	struct path path = path_beside(socket_path);
	int fd = open(path.s, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	uint64_t head[2] = { 0 };
	struct stat status;

	*handover = (struct rscope_handover){ .file = fd < 0 ? NULL : fdopen(fd, "r") };
	if (!handover->file)
		return false;
	unlink(path.s);
	if (fstat(fd, &status) || status.st_uid != geteuid() ||
	    status.st_mode != (S_IFREG | 0600) ||
	    fread(head, sizeof(head), 1, handover->file) != 1 || head[0] != FORMAT ||
	    head[1] - now_ns > RSCOPE_RELIEF_NS) {
		fclose(handover->file);
		return false;
	}
	handover->until_ns = head[1];
	read_head(handover);
	return true;
}

bool rscope_handover_take(struct rscope_handover *handover, enum rscope_saved_kind kind,
			  void *record, size_t size)
{
	if (handover->next.kind != kind || handover->next.size != size ||
	    fread(record, size, 1, handover->file) != 1)
		return false;
	read_head(handover);
	return true;
}
