/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Pause and PFC frames, by sender and priority. */
#pragma once

#include "datapath/track/loose.h"

/* A quantum is 512 bit times. The link's speed is not known, so this is the slowest: 1 Gb/s. */
#define RSCOPE_QUANTUM_NS 512
#define RSCOPE_STORM_NS (100 * RSCOPE_MS)
#define RSCOPE_STORM_STOPS 100

/* A frame replaces the pause that is running, and no quanta is the signal to resume. */
RSCOPE_INLINE void rscope_count_pause(struct rscope_pause_class *class, __u16 quanta, __u64 now)
{
	/* The latest pause was counted to its end, which this may cut short. */
	class->burst_paused_ns -=
		rscope_min(class->burst_paused_ns, rscope_elapsed(now, class->resume_ns));
	class->frames++;
	if (!quanta) {
		class->resume_ns = rscope_min(class->resume_ns, now);
		return;
	}
	if (!class->stops++ || rscope_elapsed(class->resume_ns, now) > RSCOPE_STORM_NS / 2 ||
	    class->burst_paused_ns * 2 < rscope_elapsed(class->burst_ns, now)) {
		class->burst_ns = now;
		class->burst_stops = 0;
		class->burst_paused_ns = 0;
	}
	class->quanta += quanta;
	class->stop_ns = now;
	class->resume_ns = now + (__u64)quanta * RSCOPE_QUANTUM_NS;
	class->burst_paused_ns += class->resume_ns - now;
	if (++class->burst_stops >= RSCOPE_STORM_STOPS &&
	    rscope_elapsed(class->burst_ns, now) >= RSCOPE_STORM_NS) {
		class->storm_ns = class->burst_ns;
		class->storm_end_ns = now;
		class->storm_stops = class->burst_stops;
	}
}

RSCOPE_STAGE int rscope_track_pause(const struct rscope_packet *packet)
{
	struct rscope_pauses *pauses;
	struct rscope_key key;

	if (!packet)
		return 0;
	key = packet->key;
	pauses = rscope_find_or_add(RSCOPE_TABLE_PAUSES, &key);
	if (!pauses)
		return rscope_count_unrecorded();
	rscope_lock(&pauses->lock);
	pauses->last_ns = packet->arrival.now;
	for (int i = 0; i < RSCOPE_PAUSE_CLASSES; i++)
		if (packet->pause.classes >> i & 1)
			rscope_count_pause(&pauses->classes[i], packet->pause.quanta[i],
					   packet->arrival.now);
	rscope_unlock(&pauses->lock);
	return 0;
}
