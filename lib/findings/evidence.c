// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/evidence.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void rscope_say(struct rscope_finding *finding, const char *format, ...)
{
	size_t length = strlen(finding->evidence);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(finding->evidence + length, sizeof(finding->evidence) - length, format,
		  arguments);
	va_end(arguments);
	/* A name may have been cut inside a character. */
	if (strlen(finding->evidence) == sizeof(finding->evidence) - 1)
		rscope_defuse(finding->evidence);
}

void rscope_advise(struct rscope_finding *finding, const char *advice)
{
	if (advice)
		snprintf(finding->advice, sizeof(finding->advice), "%s", advice);
}

void rscope_advise_otherwise(struct rscope_finding *finding, const char *advice)
{
	rscope_advise(finding, advice);
	finding->suspects_path = false;
}

static void add_figure(struct rscope_finding *finding, struct rscope_figure figure)
{
	for (int i = 0; i < RSCOPE_FINDING_FIGURES; i++) {
		if (!finding->figures[i].name) {
			finding->figures[i] = figure;
			return;
		}
	}
}

void rscope_cite(struct rscope_finding *finding, const char *name, uint64_t value)
{
	add_figure(finding, (struct rscope_figure){ name, value, NULL });
}

void rscope_cite_list(struct rscope_finding *finding, const char *name,
		      const struct rscope_case_values *list)
{
	add_figure(finding, (struct rscope_figure){ name, list->count, list->values });
}

bool rscope_is_cited(const struct rscope_finding *finding, const char *name)
{
	for (int i = 0; i < RSCOPE_FINDING_FIGURES && finding->figures[i].name; i++)
		if (!strcmp(finding->figures[i].name, name))
			return true;
	return false;
}

void rscope_name_flow(struct rscope_finding *finding, const struct rscope_flow *flow)
{
	if (finding->flow_count < RSCOPE_FINDING_FLOWS)
		finding->flows[finding->flow_count] = flow;
	finding->flow_count++;
}

static void name_host(struct rscope_text *name, const struct rscope_addr *addr, bool later)
{
	struct rscope_text text;

	if (later && !*name->s)
		return;
	text = rscope_addr_text(addr);
	if (!later)
		*name = text;
	else if (strcmp(name->s, text.s) != 0)
		*name->s = '\0';
}

void rscope_name_hosts(struct rscope_finding *finding, const struct rscope_addr *src,
		       const struct rscope_addr *dst, bool later)
{
	name_host(&finding->src, src, later);
	name_host(&finding->dst, dst, later);
}
