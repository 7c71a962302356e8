// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/points/samples.h"

#include <errno.h>
#include <string.h>

#include "model/flow.h"
#include "source/points/sighting.h"
#include "util/hash.h"
#include "util/thread.h"

#define ALL_SAMPLES (1 << 20)
#define MOST_SAMPLES 32768
#define FEWEST_SAMPLES 512

/* These are looked for in every file, so that even a short overlap is found. */
#define LEADING_PACKETS 64

#define FEWEST_TWINS 8

static void note_hosts(struct rscope_sampled_file *file, uint32_t hosts)
{
	for (size_t i = 0; i < file->host_pair_count; i++)
		if (file->host_pairs[i] == hosts)
			return;
	if (file->host_pair_count < RSCOPE_NOTED_HOST_PAIRS)
		file->host_pairs[file->host_pair_count++] = hosts;
}

/* Halves the rate of sampling. */
static void thin(struct rscope_sampled_file *file, uint64_t *mask, size_t most)
{
	size_t kept = 0;

	*mask = *mask << 1 | 1;
	file->thinned = true;
	rscope_list_for_each(sample, &file->samples)
		if ((sample->leading || !(sample->digest & *mask)) && kept < most - most / 4)
			file->samples.items[kept++] = *sample;
	file->samples.count = kept;
}

static int add_sample(struct rscope_sampled_file *file, const struct rscope_packet *packet,
		      uint64_t digest, bool leading)
{
	struct rscope_sample *sample = rscope_list_add(&file->samples);
	const struct rscope_key *key = &packet->key;

	if (!sample)
		return -ENOMEM;
	*sample = (struct rscope_sample){
		.digest = digest,
		.ns = packet->arrival.now,
		.way = memcmp(&key->src, &key->dst, sizeof(key->src)) < 0,
		.numbered = packet->ip_id,
		.leading = leading,
	};
	sample->hosts = rscope_addr_mix(rscope_addr_mix(0, sample->way ? &key->src : &key->dst),
					sample->way ? &key->dst : &key->src);
	note_hosts(file, sample->hosts);
	return 0;
}

/* With no room for samples, it only adds the file's first packets to @leaders. */
static int scan(struct rscope_sampled_file *file, struct rscope_hash *leaders, size_t most,
		struct rscope_input_control *control)
{
	struct rscope_capture_file input;
	struct rscope_error ignored;
	size_t led = 0;
	uint64_t mask = 0;
	int err = 0;

	if (rscope_capture_file_open(&input, file->path, control, &ignored))
		return 0;
	for (; input.has_record && !err && led < LEADING_PACKETS;
	     rscope_capture_file_advance(&input)) {
		struct rscope_packet packet;
		struct rscope_key key;
		uint64_t digest;
		bool leading;

		rscope_record_unwrap(&input.record);
		digest = rscope_sight(&input.record, &packet);
		key = rscope_digest_key(digest);
		if (!most) {
			led++;
			err = !digest || rscope_hash_find_or_add(leaders, &key) ? 0 : -ENOMEM;
			continue;
		}
		file->first_ns = rscope_earlier(file->first_ns, input.record.arrival.now);
		file->last_ns = rscope_max(file->last_ns, input.record.arrival.now);
		if (!digest)
			continue;
		file->packets++;
		leading = rscope_hash_find(leaders, &key);
		if (leading || !(digest & mask))
			err = add_sample(file, &packet, digest, leading);
		if (file->samples.count >= most)
			thin(file, &mask, most);
	}
	rscope_capture_file_close(&input);
	return err;
}

static int by_digest(const void *left, const void *right)
{
	const struct rscope_sample *a = left, *b = right;

	return rscope_compare(a->digest, b->digest) ?: rscope_compare(a->ns, b->ns);
}

/* Keeps the first sighting of each. */
static void drop_repeats(struct rscope_sampled_file *file)
{
	struct rscope_sample *samples = file->samples.items;
	size_t kept = 0;

	rscope_list_sort(&file->samples, by_digest);
	for (size_t i = 0; i < file->samples.count; i++)
		if (kept && samples[kept - 1].digest == samples[i].digest)
			samples[kept - 1].repeated |= !samples[i].numbered;
		else
			samples[kept++] = samples[i];
	file->samples.count = kept;
}

/* Files are scanned on two threads, each of which takes the next that is left. */
struct scanning {
	struct rscope_sampled_file *files;
	size_t count;
	size_t most;
	struct rscope_hash leaders;
	int stop_fd;

	/* These are updated atomically. */
	size_t taken;
	bool stopped;
	int err;
};

static void *scan_files(void *context)
{
	struct scanning *scanning = context;
	struct rscope_input_control control = { .stop_fd = scanning->stop_fd };
	size_t next;

	while ((next = __atomic_fetch_add(&scanning->taken, 1, __ATOMIC_RELAXED)) <
	       scanning->count) {
		int err =
			scan(&scanning->files[next], &scanning->leaders, scanning->most, &control);

		if (err)
			__atomic_store_n(&scanning->err, err, __ATOMIC_RELAXED);
		drop_repeats(&scanning->files[next]);
	}
	if (control.stopped)
		__atomic_store_n(&scanning->stopped, true, __ATOMIC_RELAXED);
	return NULL;
}

static void scan_side_by_side(struct scanning *scanning, struct rscope_input_control *control)
{
	pthread_t second;
	bool helped = !rscope_start_thread(&second, scan_files, scanning);

	if (control->held)
		pthread_mutex_unlock(control->held);
	scan_files(scanning);
	if (helped)
		pthread_join(second, NULL);
	if (control->held)
		pthread_mutex_lock(control->held);
	control->stopped |= scanning->stopped;
}

int rscope_sample_files(struct rscope_sampled_file *files, size_t count,
			struct rscope_input_control *control)
{
	struct scanning scanning = {
		.files = files,
		.count = count,
		.most = rscope_max(FEWEST_SAMPLES,
				   rscope_min(MOST_SAMPLES, ALL_SAMPLES / (count ?: 1))),
		.stop_fd = control->stop_fd,
	};

	rscope_hash_init(&scanning.leaders, sizeof(bool));
	for (size_t i = 0; i < count && !scanning.err; i++)
		scanning.err = scan(&files[i], &scanning.leaders, 0, control);
	if (!scanning.err)
		scan_side_by_side(&scanning, control);
	rscope_hash_clear(&scanning.leaders);
	return scanning.err;
}

int rscope_find_anchors(const struct rscope_sampled_file *base,
			const struct rscope_sampled_file *other, rscope_anchors *anchors)
{
	size_t before = anchors->count, at = 0, twins = 0;
	bool certain = base->first_ns < other->last_ns && other->first_ns < base->last_ns;

	rscope_list_for_each(sample, &base->samples) {
		const struct rscope_sample *twin;
		struct rscope_anchor *anchor;

		while (at < other->samples.count &&
		       other->samples.items[at].digest < sample->digest)
			at++;
		if (at == other->samples.count)
			break;
		twin = &other->samples.items[at];
		if (twin->digest != sample->digest)
			continue;
		twins++;
		if (sample->repeated || twin->repeated)
			continue;
		anchor = rscope_list_add(anchors);
		if (!anchor)
			return -ENOMEM;
		*anchor = (struct rscope_anchor){ sample->ns, (int64_t)(twin->ns - sample->ns),
						  sample->hosts, sample->way };
		certain |= sample->numbered || anchor->way != anchors->items[before].way;
	}
	if (!certain && (twins < FEWEST_TWINS ||
			 2 * twins < rscope_min(base->samples.count, other->samples.count)))
		anchors->count = before;
	return 0;
}
