// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/rotation.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "util/clock.h"

#define PIECE (1 << 20)

/* Enough to reach back over a long line, to the same flow or QP in the one before. */
#define WINDOW_LOG 22

/* Smaller files can be rotated many times a second, and updates would queue behind the disk. */
#define LEAST_SYNCED_BYTES (1 << 20)

struct name {
	char s[PATH_MAX + sizeof(".4294967295" RSCOPE_PACKED_SUFFIX)];
};

struct packing {
	int plain;
	int packed;
	uint64_t *moved_ns;
	ZSTD_CCtx *context;
	char in[PIECE];
	char out[PIECE];
};

static struct name part_name(const struct rscope_destination *to, unsigned int number, bool packed)
{
	struct name name;

	sprintf(name.s, "%s.%u%s", to->name, number, packed ? RSCOPE_PACKED_SUFFIX : "");
	return name;
}

static bool has_part(const struct rscope_destination *to, unsigned int number, bool packed)
{
	return !faccessat(to->folder, part_name(to, number, packed).s, F_OK, AT_SYMLINK_NOFOLLOW);
}

/* Moves the parts up, as far as the first free number, and then makes @from the first. */
static int push(const struct rscope_destination *to, unsigned int keep, const char *from,
		bool is_packed)
{
	unsigned int last = 1;

	while (last < keep && (has_part(to, last, false) || has_part(to, last, true)))
		last++;
	for (int packed = 0; packed < 2; packed++) {
		if (unlinkat(to->folder, part_name(to, last, packed).s, 0) && errno != ENOENT)
			return -errno;
		for (unsigned int i = last; i > 1; i--)
			if (renameat(to->folder, part_name(to, i - 1, packed).s, to->folder,
				     part_name(to, i, packed).s) &&
			    errno != ENOENT)
				return -errno;
	}
	return renameat(to->folder, from, to->folder, part_name(to, 1, is_packed).s) ? -errno : 0;
}

int rscope_rotate(const struct rscope_destination *to, const struct rscope_journal_limits *limits)
{
	struct name waiting = part_name(to, 0, false);
	int err;

	if (!limits->keep)
		return unlinkat(to->folder, to->name, 0) ? -errno : 0;
	/* One that could not be compressed is kept as it is. */
	err = has_part(to, 0, false) ? push(to, limits->keep, waiting.s, false) : 0;
	if (err || limits->no_compression)
		return err ?: push(to, limits->keep, to->name, false);
	return renameat(to->folder, to->name, to->folder, waiting.s) ? -errno : 0;
}

/* Returns a descriptor, or a negative errno. What another user has put there is not ours to read.
 */
static int open_part(const struct rscope_destination *to, unsigned int number, bool packed,
		     struct stat *status)
{
	int fd = openat(to->folder, part_name(to, number, packed).s,
			O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (!fstat(fd, status) && S_ISREG(status->st_mode) &&
	    (status->st_uid == geteuid() || status->st_uid == to->file.st_uid))
		return fd;
	close(fd);
	return -EPERM;
}

static void note_progress(struct packing *packing)
{
	__atomic_store_n(packing->moved_ns, rscope_clock(CLOCK_MONOTONIC), __ATOMIC_RELAXED);
}

/* Adds one frame, with all from @offset on. */
static int compress_from(struct packing *packing, off_t offset)
{
	ssize_t bytes;

	do {
		ZSTD_inBuffer in = { .src = packing->in };
		size_t left;

		bytes = pread(packing->plain, packing->in, PIECE, offset);
		if (bytes < 0)
			return -errno;
		offset += bytes;
		in.size = bytes;
		do {
			ZSTD_outBuffer out = { packing->out, PIECE, 0 };
			int err;

			left = ZSTD_compressStream2(packing->context, &out, &in,
						    bytes ? ZSTD_e_continue : ZSTD_e_end);
			if (ZSTD_isError(left))
				return -ENOMEM;
			err = rscope_write_record(
				packing->packed,
				&(struct rscope_record){ packing->out, out.pos, 0 });
			if (err)
				return err;
		} while (bytes ? in.pos < in.size : left);
		note_progress(packing);
	} while (bytes);
	return 0;
}

/* A part has one header, so rows join it only if that is theirs. */
static bool share_header(struct packing *packing, int older, const struct rscope_record *header)
{
	ZSTD_outBuffer out = { packing->out, header->size, 0 };
	ZSTD_inBuffer in = { .src = packing->in };
	ZSTD_DCtx *context;
	ssize_t bytes;

	if (!header->size)
		return true;
	if (pread(packing->plain, packing->in, header->size, 0) != (ssize_t)header->size ||
	    memcmp(packing->in, header->bytes, header->size) != 0)
		return false;
	bytes = pread(older, packing->in, PIECE, 0);
	in.size = bytes > 0 ? bytes : 0;
	context = ZSTD_createDCtx();
	if (context)
		ZSTD_decompressStream(context, &out, &in);
	ZSTD_freeDCtx(context);
	return out.pos == header->size && !memcmp(packing->out, header->bytes, header->size);
}

static int copy_older(struct packing *packing, int older)
{
	ssize_t bytes;
	int err = 0;

	while (!err && (bytes = read(older, packing->in, PIECE))) {
		err = bytes < 0 ? -errno
				: rscope_write_record(
					  packing->packed,
					  &(struct rscope_record){ packing->in, bytes, 0 });
		note_progress(packing);
	}
	return err;
}

/*
 * Writes the newest part with FILE.0 after it. Returns the size of the first of those; or 0, with
 * nothing written, if they do not fit together; or a negative errno.
 */
static off_t join(struct packing *packing, const struct rscope_destination *to, uint64_t max_bytes,
		  const struct rscope_record *header)
{
	struct stat status = { 0 };
	int older = open_part(to, 1, true, &status), err;

	if (older < 0)
		return 0;
	if (!status.st_size || !share_header(packing, older, header)) {
		close(older);
		return 0;
	}
	err = copy_older(packing, older) ?: compress_from(packing, (off_t)header->size);
	close(older);
	if (err)
		return err;
	if ((uint64_t)lseek(packing->packed, 0, SEEK_END) <= max_bytes)
		return status.st_size;
	return ftruncate(packing->packed, 0) ? -errno : 0;
}

static int pack(struct packing *packing, const struct rscope_destination *to,
		const struct rscope_journal_limits *limits, const struct rscope_record *header,
		const struct stat *plain, double *ratio)
{
	struct name unfinished;
	off_t older;
	int err;

	/* It is hidden, so that FILE* never names half of a part. */
	sprintf(unfinished.s, ".%s" RSCOPE_UNFINISHED_SUFFIX, to->name);
	unlinkat(to->folder, unfinished.s, 0);
	packing->packed = rscope_create_file(to->folder, unfinished.s, plain, 0);
	if (packing->packed < 0)
		return packing->packed;
	ZSTD_CCtx_setParameter(packing->context, ZSTD_c_checksumFlag, 1);
	ZSTD_CCtx_setParameter(packing->context, ZSTD_c_windowLog, WINDOW_LOG);
	older = join(packing, to, limits->max_bytes, header);
	err = older ? (int)rscope_min(older, (off_t)0) : compress_from(packing, 0);
	if (!err && plain->st_size >= LEAST_SYNCED_BYTES && fsync(packing->packed))
		err = -errno;
	if (!err)
		*ratio = (double)plain->st_size /
			 (double)(lseek(packing->packed, 0, SEEK_END) - older);
	close(packing->packed);
	if (!err && !older)
		err = push(to, limits->keep, unfinished.s, true);
	else if (!err && renameat(to->folder, unfinished.s, to->folder, part_name(to, 1, true).s))
		err = -errno;
	unlinkat(to->folder, err ? unfinished.s : part_name(to, 0, false).s, 0);
	return err;
}

int rscope_pack_rotated(const struct rscope_destination *to,
			const struct rscope_journal_limits *limits,
			const struct rscope_record *header, double *ratio, uint64_t *moved_ns)
{
	struct stat status = { 0 };
	int plain = open_part(to, 0, false, &status), err = -ENOMEM;
	struct packing *packing;

	if (plain < 0)
		return plain;
	packing = malloc(sizeof(*packing));
	if (packing) {
		packing->plain = plain;
		packing->moved_ns = moved_ns;
		packing->context = ZSTD_createCCtx();
		if (packing->context)
			err = pack(packing, to, limits, header, &status, ratio);
		ZSTD_freeCCtx(packing->context);
	}
	free(packing);
	close(plain);
	return err;
}
