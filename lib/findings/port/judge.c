// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/port/judge.h"

#include <errno.h>
#include <string.h>

#include "findings/port/suspects.h"
#include "findings/registry.h"
#include "model/metrics.h"

struct spell {
	uint64_t after_ns; /* the reading before its first */
	uint64_t began_ns;
	uint64_t active_ns;
	struct rscope_port_gains running; /* up to now */
	struct rscope_port_gains shown;	  /* up to its latest sign */
};

/* Where QPs cannot be listed, a sniffer cannot be ruled out. */
bool rscope_may_have_sniffer(const struct rscope_judged_port *judged)
{
	return !strcmp(judged->port->driver, "mlx5") && *judged->snapshot->host.owners_missing;
}

bool rscope_port_has_share(const struct rscope_judged_port *judged, uint64_t part, int whole,
			   double share)
{
	return part && (double)part >= share * (double)judged->counts[whole];
}

void rscope_name_counters(const struct rscope_judged_port *judged, struct rscope_finding *finding,
			  int sign)
{
	int written = 0;

	for (int i = 0; i < RSCOPE_NAMED_GAINS; i++) {
		const struct rscope_named_gain *named = &judged->gains->named[i];

		if (named->count && named->meaning == sign)
			rscope_say(finding, "%s%s +%" PRIu64, written++ ? ", " : " (", named->name,
				   named->count);
	}
	if (written)
		rscope_say(finding, ")");
}

void rscope_tell_sign(const struct rscope_judged_port *judged, struct rscope_finding *finding,
		      int sign, const char *figure, const char *before, const char *noun,
		      const char *after)
{
	bool is_common = sign < RSCOPE_PORT_COUNTERS;
	uint64_t count = judged->counts[sign];

	if (!count)
		return;
	rscope_cite(finding, is_common ? rscope_port_metrics[sign].name : figure, count);
	rscope_say(finding, "%s%s %s%s%s", *finding->evidence ? " " : "", before,
		   is_common && judged->port->counters[sign].state == RSCOPE_SATURATED ? "at least "
										       : "",
		   PLURAL(count, noun), after);
	rscope_name_counters(judged, finding, sign);
	rscope_say(finding, ".");
}

void rscope_tell_packets(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	uint64_t sent = judged->counts[RSCOPE_PORT_TX_PACKETS];
	uint64_t received = judged->counts[RSCOPE_PORT_RX_PACKETS];

	if (!sent && !received)
		return;
	rscope_cite(finding, "packets", sent + received);
	rscope_say(finding, " In that time it sent %s and received %" PRIu64 ".",
		   PLURAL(sent, "packet"), received);
}

static int follow(const struct rscope_port_rule *rule, const struct rscope_judged_port *latest,
		  const struct rscope_spells *spells, void **kept)
{
	const struct rscope_snapshot *snapshot = latest->snapshot;
	bool holds = !(rule->flags & RSCOPE_PACKETS_SAY_MORE && latest->port->watched) &&
		     rule->holds(latest);
	struct spell *spell = *kept;

	if (spell && !holds &&
	    (rule->flags & RSCOPE_IS_A_STATE ||
	     rscope_spell_is_over(spells, spell->active_ns, snapshot->now_ns))) {
		free(spell);
		*kept = spell = NULL;
	}
	if (holds && !spell) {
		*kept = spell = calloc(1, sizeof(*spell));
		if (!spell)
			return -ENOMEM;
		spell->after_ns = spells->previous_ns ?: snapshot->start_ns;
		spell->began_ns = snapshot->now_ns;
	}
	if (spell)
		rscope_port_gains_add(&spell->running, latest->gains);
	if (holds) {
		spell->shown = spell->running;
		spell->active_ns = snapshot->now_ns;
	}
	return 0;
}

static int report(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind,
		  struct rscope_judged_port judged, const struct spell *spell)
{
	struct rscope_finding *finding = rscope_add_finding(snapshot, kind);

	if (!finding)
		return -ENOMEM;
	rscope_advise(finding, rscope_advice_for_port(kind, judged.port));
	finding->began_ns = spell->began_ns;
	finding->active_ns = spell->active_ns;
	finding->port = rscope_port_text(judged.port);
	judged.gains = &spell->shown;
	judged.counts = spell->shown.counts;
	kind->ports.explain(&judged, finding);
	if (kind->ports.flags & RSCOPE_ENDS_QPS)
		rscope_name_failed_qps(finding, snapshot, judged.port, spell->after_ns);
	if (kind->ports.flags & (RSCOPE_STALLS_QPS | RSCOPE_STALLS_SENDS))
		rscope_name_stalled_qps(finding, snapshot, judged.port,
					kind->ports.flags & RSCOPE_STALLS_SENDS);
	return 0;
}

static int judge_port(struct rscope_snapshot *snapshot, struct rscope_spells *spells,
		      const struct rscope_port *port)
{
	struct rscope_key key = rscope_text_key("%s", rscope_port_text(port).s);
	struct rscope_port_spells *known = rscope_hash_find_or_add(&spells->ports, &key);
	struct rscope_port_gains gains;
	struct rscope_judged_port latest = { snapshot, port, NULL, &gains, gains.counts };
	const struct rscope_finding_kind *kind;
	int err;

	if (!known || rscope_spells_see(spells, &known->spells))
		return -ENOMEM;
	latest.history = &known->history;
	err = rscope_take_port_gains(spells, &known->history, snapshot, port, &gains);
	for (size_t i = 0; !err && (kind = rscope_finding_kind(i)); i++) {
		void **spell = &known->spells.by_kind[i];

		if (kind->ports.holds)
			err = follow(&kind->ports, &latest, spells, spell);
		if (!err && *spell)
			err = report(snapshot, kind, latest, *spell);
	}
	return err;
}

int rscope_apply_port_rules(struct rscope_snapshot *snapshot, struct rscope_spells *spells)
{
	int err = 0;

	for (size_t i = 0; i < snapshot->host.ports.count && !err; i++)
		err = judge_port(snapshot, spells, &snapshot->host.ports.items[i]);
	return err;
}
