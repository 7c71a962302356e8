// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/excerpts/frames.h"

#include <stdlib.h>
#include <string.h>

#include "datapath/wire/header_bytes.h"

static size_t size_of(const struct rscope_record *record)
{
	return sizeof(struct rscope_kept_frame) + record->link_header_bytes + record->captured;
}

const struct rscope_kept_frame *
rscope_frames_add(struct rscope_frames *frames, const struct rscope_record *record, uint64_t number)
{
	struct rscope_kept_frame *frame = malloc(size_of(record));

	if (!frame)
		return NULL;
	*frame = (struct rscope_kept_frame){ .number = number, .record = *record };
	memcpy(frame->bytes, record->link_header, record->link_header_bytes);
	frame->record.bytes =
		memcpy(frame->bytes + record->link_header_bytes, record->bytes, record->captured);
	*(frames->count++ ? &frames->newest->next : &frames->oldest) = frame;
	frames->newest = frame;
	frames->bytes += size_of(record);
	return frame;
}

bool rscope_frames_trim(struct rscope_frames *frames, size_t count, size_t bytes)
{
	size_t before = frames->count;

	while (frames->oldest && (frames->count > count || frames->bytes > bytes)) {
		struct rscope_kept_frame *frame = frames->oldest;

		frames->oldest = frame->next;
		frames->count--;
		frames->bytes -= size_of(&frame->record);
		free(frame);
	}
	if (!frames->oldest)
		frames->newest = NULL;
	return frames->count < before;
}

uint32_t rscope_parse_record(const struct rscope_record *record, struct rscope_packet *packet)
{
	struct rscope_cursor cursor = { .bytes = record->bytes, .captured = record->captured };

	rscope_parse(&cursor, &record->arrival, packet);
	return rscope_min(rscope_header_bytes(&cursor, packet), record->captured);
}
