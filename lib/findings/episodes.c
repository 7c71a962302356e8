// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/episodes.h"

#include <errno.h>
#include <string.h>

#include "findings/diagnosis.h"
#include "findings/verbs/merge.h"

/* A finding is news again when its figures rise this much faster than when it last was. */
#define WORSE_FACTOR 10
#define WORSE_LEAST 100

struct episode {
	struct rscope_kept_finding kept;
	uint64_t pulse;
	uint64_t announced_rise; /* of the pulse, in one update */
	uint64_t active_ns;
	uint64_t closed_ns;
	bool open;
	bool present; /* among the rules' findings this time */
};

void rscope_episodes_init(struct rscope_episodes *episodes)
{
	*episodes = (struct rscope_episodes){ 0 };
	rscope_hash_init(&episodes->all, sizeof(struct episode));
}

void rscope_episodes_free(struct rscope_episodes *episodes)
{
	struct episode *episode;

	rscope_hash_for_each(episode, &episodes->all)
		free(episode->kept.flows);
	rscope_hash_clear(&episodes->all);
}

/* "packets" is what a rule compares its signs with. It rises in good times too. */
static uint64_t pulse_of(const struct rscope_finding *finding)
{
	uint64_t pulse = 0;

	for (int i = 0; i < RSCOPE_FINDING_FIGURES && finding->figures[i].name; i++)
		if (strcmp(finding->figures[i].name, "packets") != 0)
			pulse += finding->figures[i].value;
	return pulse;
}

/* Findings with the same name, such as rejections at two ports, are told apart by their order. */
static struct episode *episode_for(struct rscope_episodes *episodes,
				   const struct rscope_finding *finding)
{
	struct rscope_key key = rscope_finding_key(finding);
	struct episode *episode;

	while ((episode = rscope_hash_find_or_add(&episodes->all, &key)) && episode->present)
		key.scope++;
	return episode;
}

/* NULL if there is none. */
static const char *news_of(const struct episode *episode, const struct rscope_finding *finding,
			   uint64_t rise)
{
	const struct rscope_finding *known = &episode->kept.finding;

	if (finding->severity > known->severity ||
	    rise >= rscope_max(WORSE_FACTOR * episode->announced_rise, WORSE_LEAST))
		return "worsened";
	return finding->qps.count && !known->qps.count ? "was traced to its owner" : NULL;
}

static int follow(struct rscope_episodes *episodes, const struct rscope_finding *finding,
		  uint64_t now_ns)
{
	struct episode *episode = episode_for(episodes, finding);
	uint64_t pulse = pulse_of(finding), rise, began_ns;
	const char *news;
	bool active, begins;

	if (!episode)
		return -ENOMEM;
	rise = rscope_elapsed(episode->pulse, pulse);
	active = finding->active_ns ? finding->active_ns > episode->active_ns
				    : !episode->active_ns || rise;
	begins = active && !episode->open;
	news = begins ? "began" : news_of(episode, finding, rise);
	began_ns = episode->kept.finding.began_ns;
	if (begins)
		began_ns = episode->active_ns && !finding->active_ns
				   ? episodes->previous_ns
				   : rscope_max(finding->began_ns, episode->active_ns);
	episode->present = true;
	episode->pulse = pulse;
	episode->open |= active;
	if (active)
		episode->active_ns = finding->active_ns ?: now_ns;
	if (!episode->open)
		return 0;
	if (rscope_keep_finding(&episode->kept, finding))
		return -ENOMEM;
	episode->kept.finding.began_ns = began_ns;
	if (!news)
		return 0;
	episode->announced_rise = begins ? pulse : rscope_max(episode->announced_rise, rise);
	episodes->announce(&episode->kept.finding, news, begins ? began_ns : now_ns,
			   episodes->context);
	return 0;
}

static void forget(struct rscope_episodes *episodes, struct episode *episode)
{
	free(episode->kept.flows);
	rscope_hash_remove(&episodes->all, episode);
}

static int conclude(struct rscope_episodes *episodes, struct episode *episode,
		    struct rscope_snapshot *snapshot)
{
	uint64_t now_ns = snapshot->now_ns;
	bool present = episode->present;
	struct rscope_finding *shown;

	episode->present = false;
	if (episode->open &&
	    (!present || rscope_elapsed(episode->active_ns, now_ns) > episodes->timeout_ns)) {
		episode->open = false;
		episode->closed_ns = now_ns;
		episode->kept.finding.ended_ns =
			rscope_max(episode->active_ns, episode->kept.finding.began_ns);
		episodes->announce(&episode->kept.finding, "ended", episode->kept.finding.ended_ns,
				   episodes->context);
	}
	if (episode->open || rscope_elapsed(episode->closed_ns, now_ns) <= episodes->timeout_ns) {
		shown = rscope_list_add(&snapshot->findings);
		if (!shown)
			return -ENOMEM;
		*shown = episode->kept.finding;
	} else if (!present) {
		forget(episodes, episode);
	}
	return 0;
}

/* A port's finding that a job's has taken in has not ended, and must not be said to. */
static void forget_superseded(struct rscope_episodes *episodes,
			      const struct rscope_snapshot *snapshot)
{
	struct episode *episode;

	rscope_hash_for_each(episode, &episodes->all) {
		if (!episode->open || episode->present)
			continue;
		rscope_list_for_each(finding, &snapshot->findings) {
			if (rscope_supersedes(finding, &episode->kept.finding)) {
				forget(episodes, episode);
				break;
			}
		}
	}
}

int rscope_follow_findings(struct rscope_episodes *episodes, struct rscope_snapshot *snapshot)
{
	struct episode *episode;
	int err = 0;

	for (size_t i = 0; i < snapshot->findings.count && !err; i++)
		err = follow(episodes, &snapshot->findings.items[i], snapshot->now_ns);
	forget_superseded(episodes, snapshot);
	snapshot->findings.count = 0;
	rscope_hash_for_each(episode, &episodes->all)
		err = err ?: conclude(episodes, episode, snapshot);
	episodes->previous_ns = snapshot->now_ns;
	rscope_sort_findings(snapshot);
	return err;
}
