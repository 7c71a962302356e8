// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "probe/prober.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "findings/diagnosis.h"
#include "findings/probe/verdicts.h"
#include "model/schema/field.h"
#include "probe/channel.h"
#include "probe/description.h"
#include "probe/rails.h"
#include "probe/visit.h"
#include "util/clock.h"
#include "util/thread.h"

#define MOST_THREADS 4

typedef RSCOPE_LIST(struct rscope_probe) probe_list;

struct tour {
	const struct rscope_prober_options *options;
	const struct rscope_target *targets;
	size_t count;
	struct rscope_probe_description own;
	probe_list *results; /* by target */
	size_t next;
	int err;
};

static void pass_on_progress(void *context, const char *step)
{
	const struct rscope_visit *visit = context;

	visit->progress(visit->probe, step);
}

/* Others hand the label to their firmware, or ignore it. */
static void note_doubtful_labels(struct rscope_probe *probe,
				 const struct rscope_described_port *port, const char *where)
{
	static const char *const followers[] = { "mlx5", "irdma", "hns", "rxe" };

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(followers); i++)
		if (!strcmp(port->driver, followers[i]))
			return;
	rscope_probe_note(
		probe,
		"The driver %s, %s, is not known to take its source port from the flow label. If it does not, fewer paths were tried, under other ports.",
		where, port->driver);
}

static int probe_rail(struct tour *tour, struct rscope_visit *visit,
		      const struct rscope_likeness *like, const struct rscope_rail_wishes *wishes,
		      size_t own, size_t remote, struct rscope_error *error)
{
	const struct rscope_described_port *here = &tour->own.ports[own],
					   *there = &visit->remote.ports[remote];
	struct rscope_plan plan = { rscope_visit_send,	       pass_on_progress, visit,
				    tour->options->port_count, like->ports,	 like->has_class,
				    like->traffic_class };
	struct rscope_probe *probe = visit->probe;

	probe->rail = rscope_described_port_text(here);
	probe->remote_port = rscope_described_port_text(there);
	probe->fabric = here->fabric;
	probe->mtu = like->mtu;
	if (probe->fabric == RSCOPE_ON_IWARP)
		return rscope_visit_iwarp(visit, error);
	if (probe->fabric == RSCOPE_ON_ROCE) {
		if (rscope_list_gid_pairs(here, there, wishes, probe))
			return rscope_out_of_memory(error);
		if (!probe->pairs.count)
			return rscope_fail(
				error, ENETUNREACH,
				"%s here and %s there have no GIDs of one kind; give both an address of one family",
				probe->rail.s, probe->remote_port.s);
		if (like->has_gid_index && probe->pairs.items->local.index != like->gid_index)
			return rscope_fail(
				error, ENETUNREACH,
				"GID index %u of %s is empty, or the listener has no GID of its kind; 'rdmascope doctor' names a good one",
				like->gid_index, probe->rail.s);
		note_doubtful_labels(probe, here, "here");
		note_doubtful_labels(probe, there, "there");
	}
	return rscope_visit_open(visit, own, remote, error)
		       ?: rscope_follow_plan(&plan, probe, error);
}

static struct rscope_probe *add_probe(struct tour *tour, size_t target,
				      const struct rscope_probe_description *remote)
{
	struct rscope_probe *probe = rscope_list_add(&tour->results[target]);

	if (!probe) {
		__atomic_store_n(&tour->err, -ENOMEM, __ATOMIC_RELAXED);
		return NULL;
	}
	memcpy(probe->target, tour->targets[target].name, sizeof(probe->target));
	memcpy(probe->host, remote->host, sizeof(probe->host));
	probe->host_id = be64toh(remote->host_id);
	probe->began_ns = rscope_clock(CLOCK_MONOTONIC);
	return probe;
}

static void give_up(struct rscope_probe *probe, const struct rscope_error *error)
{
	if (!probe)
		return;
	memcpy(probe->trouble, error->text, sizeof(probe->trouble));
	rscope_defuse(probe->trouble);
}

static void probe_rails(struct tour *tour, size_t target, struct rscope_visit *visit)
{
	const struct rscope_likeness *like = &tour->targets[target].like;
	struct rscope_rail_wishes wishes = {
		.remote = rscope_addr_is_unspecified(&like->peer)
				  ? rscope_channel_peer(visit->own.fd)
				  : like->peer,
		.local = like->source,
		.device = *like->device ? like->device : NULL,
		.gid_index = like->has_gid_index ? like->gid_index : -1,
	};
	struct rscope_error error;

	for (size_t remote = 0; remote < be32toh(visit->remote.port_count) && !visit->is_broken;
	     remote++) {
		int own = rscope_is_port_wanted(&visit->remote, remote, &wishes)
				  ? rscope_choose_rail(&tour->own, &visit->remote, remote, &wishes)
				  : -1;

		visit->probe = own < 0 ? NULL : add_probe(tour, target, &visit->remote);
		if (visit->probe && probe_rail(tour, visit, like, &wishes, own, remote, &error))
			give_up(visit->probe, &error);
		/* Its one connection goes by the address that was dialled. */
		if (visit->probe && visit->probe->fabric == RSCOPE_ON_IWARP)
			break;
	}
	if (tour->results[target].count)
		return;
	rscope_fail(&error, ENODEV, "%s; run 'rdmascope doctor' there",
		    visit->remote.port_count
			    ? "none of its RDMA ports is on the same kind of fabric as this host's"
			    : "the listener's host has no active RDMA port");
	give_up(add_probe(tour, target, &visit->remote), &error);
}

static void visit_target(struct tour *tour, size_t target, struct rscope_visit *visit)
{
	const struct rscope_prober_options *options = tour->options;
	struct rscope_error error;

	memset(visit, 0, sizeof(*visit));
	visit->verbs = options->verbs;
	visit->progress = options->progress;
	visit->own.description = tour->own;
	visit->own.fd = rscope_dial_listener(tour->targets[target].name, options->port,
					     options->key, &visit->remote, &error);
	if (visit->own.fd < 0) {
		memset(&visit->remote, 0, sizeof(visit->remote));
		give_up(add_probe(tour, target, &visit->remote), &error);
		return;
	}
	probe_rails(tour, target, visit);
	visit->verbs->close(&visit->own);
	close(visit->own.fd);
}

static void *go_on_tour(void *context)
{
	struct tour *tour = context;
	struct rscope_visit visit;

	for (size_t target;
	     (target = __atomic_fetch_add(&tour->next, 1, __ATOMIC_RELAXED)) < tour->count;)
		visit_target(tour, target, &visit);
	return NULL;
}

static void run_threads(struct tour *tour)
{
	pthread_t threads[MOST_THREADS];
	size_t started = 0, wanted = 1;
	cpu_set_t cpus;

	if (!sched_getaffinity(0, sizeof(cpus), &cpus))
		wanted =
			rscope_min(rscope_min((size_t)CPU_COUNT(&cpus), tour->count), MOST_THREADS);
	while (started + 1 < wanted && !rscope_start_thread(&threads[started], go_on_tour, tour))
		started++;
	go_on_tour(tour);
	while (started)
		pthread_join(threads[--started], NULL);
}

static void gather(struct tour *tour, struct rscope_probing *probing)
{
	for (size_t target = 0; target < tour->count; target++) {
		rscope_list_for_each(probe, &tour->results[target]) {
			struct rscope_probe *kept = rscope_list_add(&probing->probes);

			if (kept)
				*kept = *probe;
			else
				rscope_release(&rscope_probe_schema, probe);
			tour->err = kept ? tour->err : -ENOMEM;
		}
		free(tour->results[target].items);
	}
}

static int check_own_ports(const struct tour *tour, struct rscope_error *error)
{
	const char *device = tour->targets->like.device;
	size_t count = be32toh(tour->own.port_count), usable = 0;

	for (size_t i = 0; i < count; i++)
		usable += tour->own.ports[i].fabric != RSCOPE_ON_CLOUD &&
			  (!*device || !strcmp(device, tour->own.ports[i].device));
	if (usable)
		return 0;
	if (*device)
		return rscope_fail(
			error, ENODEV,
			"%s is no RDMA device with an active port; 'rdmascope doctor' lists them",
			device);
	return rscope_fail(
		error, ENODEV,
		count ? "this host's RDMA devices have no RC QPs, which a probe needs"
		      : "this host has no active RDMA port; 'rdmascope doctor' says why");
}

int rscope_probe_hosts(const struct rscope_prober_options *options,
		       const struct rscope_target *targets, size_t count,
		       struct rscope_snapshot *snapshot, struct rscope_error *error)
{
	struct tour tour = { .options = options, .targets = targets, .count = count };
	int err = rscope_describe_host(&targets->like.source, &tour.own)
			  ? rscope_out_of_memory(error)
			  : check_own_ports(&tour, error);

	if (err)
		return err;
	tour.results = calloc(count, sizeof(*tour.results));
	if (!tour.results)
		return rscope_out_of_memory(error);
	*snapshot = (struct rscope_snapshot){ .live = true,
					      .counters_only = true,
					      .ended = true,
					      .start_ns = rscope_clock(CLOCK_MONOTONIC) };
	snapshot->wall_offset_ns = (int64_t)(rscope_clock(CLOCK_REALTIME) - snapshot->start_ns);
	snprintf(snapshot->source, sizeof(snapshot->source), "%s", tour.own.host);
	rscope_defuse(snapshot->source);
	run_threads(&tour);
	gather(&tour, &snapshot->probing);
	free(tour.results);
	snapshot->now_ns = rscope_clock(CLOCK_MONOTONIC);
	rscope_find_shared_fault(&snapshot->probing);
	return tour.err || rscope_diagnose(snapshot) ? rscope_out_of_memory(error) : 0;
}
