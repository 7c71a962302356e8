// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/decoder.h"

#include <errno.h>
#include <lz4frame.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "datapath/wire/base.h"

#define GZIP_ONLY (16 + MAX_WBITS)
#define END_OF_FRAME 1

/* The same as zstd's own limit, and twice what 'xz -9' needs. */
#define XZ_MEMORY_BYTES (128 << 20)

struct rscope_codec {
	const char *magic;
	void *(*open)(void);
	int (*step)(struct rscope_decoder *decoder, struct rscope_span *in,
		    struct rscope_span *out);
	void (*close)(void *state);
};

static void advance(struct rscope_span *span, size_t bytes)
{
	span->bytes += bytes;
	span->size -= bytes;
}

static void *open_gzip(void)
{
	z_stream *stream = calloc(1, sizeof(*stream));

	if (stream && inflateInit2(stream, GZIP_ONLY) == Z_OK)
		return stream;
	free(stream);
	return NULL;
}

static int step_gzip(struct rscope_decoder *decoder, struct rscope_span *in,
		     struct rscope_span *out)
{
	z_stream *stream = decoder->state;
	int status;

	stream->next_in = in->bytes;
	stream->avail_in = in->size;
	stream->next_out = out->bytes;
	stream->avail_out = out->size;
	status = inflate(stream, Z_NO_FLUSH);
	advance(in, in->size - stream->avail_in);
	advance(out, out->size - stream->avail_out);
	if (status == Z_STREAM_END && inflateReset(stream) == Z_OK)
		return END_OF_FRAME;
	if (status == Z_OK || status == Z_BUF_ERROR)
		return 0;
	return status == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
}

static void close_gzip(void *state)
{
	inflateEnd(state);
	free(state);
}

/* A call to zstd or lz4 that fails gives no output, so each is offered one block at most. */
static size_t one_block(const struct rscope_decoder *decoder, const struct rscope_span *in)
{
	return rscope_min(in->size, decoder->wanted ?: 1);
}

static void *open_zstd(void)
{
	return ZSTD_createDCtx();
}

static int step_zstd(struct rscope_decoder *decoder, struct rscope_span *in,
		     struct rscope_span *out)
{
	ZSTD_inBuffer from = { in->bytes, one_block(decoder, in), 0 };
	ZSTD_outBuffer to = { out->bytes, out->size, 0 };
	size_t result = ZSTD_decompressStream(decoder->state, &to, &from);

	if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
		return -ENOMEM;
	if (ZSTD_isError(result))
		return -EBADMSG;
	advance(in, from.pos);
	advance(out, to.pos);
	decoder->wanted = result;
	return result ? 0 : END_OF_FRAME;
}

static void close_zstd(void *state)
{
	ZSTD_freeDCtx(state);
}

static void *open_lz4(void)
{
	LZ4F_dctx *context;

	return LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)) ? NULL
										     : context;
}

static int step_lz4(struct rscope_decoder *decoder, struct rscope_span *in, struct rscope_span *out)
{
	size_t taken = one_block(decoder, in), given = out->size;
	size_t result =
		LZ4F_decompress(decoder->state, out->bytes, &given, in->bytes, &taken, NULL);

	if (LZ4F_isError(result))
		return -EBADMSG;
	advance(in, taken);
	advance(out, given);
	decoder->wanted = result;
	return result ? 0 : END_OF_FRAME;
}

static void close_lz4(void *state)
{
	LZ4F_freeDecompressionContext(state);
}

static void *open_xz(void)
{
	lzma_stream *stream = calloc(1, sizeof(*stream));

	if (stream && lzma_stream_decoder(stream, XZ_MEMORY_BYTES, 0) == LZMA_OK)
		return stream;
	free(stream);
	return NULL;
}

static int step_xz(struct rscope_decoder *decoder, struct rscope_span *in, struct rscope_span *out)
{
	lzma_stream *stream = decoder->state;
	lzma_ret status;

	stream->next_in = in->bytes;
	stream->avail_in = in->size;
	stream->next_out = out->bytes;
	stream->avail_out = out->size;
	status = lzma_code(stream, LZMA_RUN);
	advance(in, in->size - stream->avail_in);
	advance(out, out->size - stream->avail_out);
	if (status == LZMA_STREAM_END)
		return lzma_stream_decoder(stream, XZ_MEMORY_BYTES, 0) == LZMA_OK ? END_OF_FRAME
										  : -ENOMEM;
	if (status == LZMA_OK || status == LZMA_BUF_ERROR)
		return 0;
	return status == LZMA_MEM_ERROR || status == LZMA_MEMLIMIT_ERROR ? -ENOMEM : -EBADMSG;
}

static void close_xz(void *state)
{
	lzma_end(state);
	free(state);
}

static const struct rscope_codec codecs[] = {
	{ "\x1f\x8b", open_gzip, step_gzip, close_gzip },
	{ "\x28\xb5\x2f\xfd", open_zstd, step_zstd, close_zstd },
	/* pzstd starts with a skippable frame. */
	{ "\x50\x2a\x4d\x18", open_zstd, step_zstd, close_zstd },
	{ "\x04\x22\x4d\x18", open_lz4, step_lz4, close_lz4 },
	{ "\xfd\x37\x7a\x58\x5a", open_xz, step_xz, close_xz },
};

int rscope_decoder_open(struct rscope_decoder *decoder, struct rscope_span start)
{
	*decoder = (struct rscope_decoder){ 0 };
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(codecs); i++) {
		size_t length = strlen(codecs[i].magic);

		if (memcmp(start.bytes, codecs[i].magic, rscope_min(start.size, length)) != 0)
			continue;
		if (start.size < length)
			return -EAGAIN;
		decoder->state = codecs[i].open();
		if (!decoder->state)
			return -ENOMEM;
		decoder->codec = &codecs[i];
		break;
	}
	return 0;
}

int rscope_decode(struct rscope_decoder *decoder, struct rscope_span *in, struct rscope_span *out)
{
	size_t offered = in->size;
	int result;

	if (!decoder->codec) {
		offered = rscope_min(offered, out->size);
		memcpy(out->bytes, in->bytes, offered);
		advance(in, offered);
		advance(out, offered);
		return 0;
	}
	result = decoder->codec->step(decoder, in, out);
	decoder->inside_frame =
		result != END_OF_FRAME && (decoder->inside_frame || in->size < offered);
	return result < 0 ? result : 0;
}

void rscope_decoder_close(struct rscope_decoder *decoder)
{
	if (decoder->codec)
		decoder->codec->close(decoder->state);
}
