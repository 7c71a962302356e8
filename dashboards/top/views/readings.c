// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "top/views/readings.h"

#define MICROSECONDS_A_SECOND 1e6

static const struct top_sum nothing = { TOP_NOT_MEASURED, TOP_NOT_MEASURED, false };

double top_reading_rate(const struct rscope_reading *reading)
{
	return reading->state == RSCOPE_COUNTING ? reading->per_second : TOP_NOT_MEASURED;
}

static void add_measured(double *sum, double more)
{
	if (!isnan(more))
		*sum = isnan(*sum) ? more : *sum + more;
}

static void add_reading(struct top_sum *sum, const struct rscope_reading *reading)
{
	add_measured(&sum->per_second, top_reading_rate(reading));
	if (rscope_has_total(reading))
		add_measured(&sum->gained, (double)reading->gained);
	sum->saturated |= reading->state == RSCOPE_SATURATED;
}

static void add_port(struct top_sum *sum, const struct rscope_port *port, int counters)
{
	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++)
		if (counters & 1 << i)
			add_reading(sum, &port->counters[i]);
}

struct top_sum top_port_sum(const struct rscope_port *port, int counters)
{
	struct top_sum sum = nothing;

	add_port(&sum, port, counters);
	return sum;
}

struct top_sum top_host_sum(const struct rscope_host *host, int counters)
{
	struct top_sum sum = nothing;

	for (size_t i = 0; i < host->ports.count; i++)
		add_port(&sum, &host->ports.items[i], counters);
	return sum;
}

struct top_sum top_pause_frames(const struct rscope_port *port)
{
	struct top_sum sum = nothing;

	for (int priority = 0; priority < RSCOPE_PAUSE_CLASSES; priority++)
		for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++)
			add_reading(&sum, &port->pause[priority][way].frames);
	return sum;
}

double top_pause_share(const struct rscope_port_pause *pause)
{
	double share = top_reading_rate(&pause->microseconds) / MICROSECONDS_A_SECOND;

	/* A NIC updates the counter in steps, so one interval can get more than its length. */
	return share > 1 ? 1 : share;
}

double top_port_pause_share(const struct rscope_port *port)
{
	double most = TOP_NOT_MEASURED;

	for (int priority = 0; priority < RSCOPE_PAUSE_CLASSES; priority++)
		for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++)
			most = fmax(most, top_pause_share(&port->pause[priority][way]));
	return most;
}

double top_link_share(const struct rscope_port *port)
{
	double bytes = fmax(top_reading_rate(&port->counters[RSCOPE_PORT_TX_BYTES]),
			    top_reading_rate(&port->counters[RSCOPE_PORT_RX_BYTES]));

	return port->bits_per_second ? bytes * 8 / (double)port->bits_per_second : TOP_NOT_MEASURED;
}

double top_miss_ratio(const struct rscope_llc *llc)
{
	double references = top_reading_rate(&llc->references);

	return references > 0 ? top_reading_rate(&llc->misses) / references : TOP_NOT_MEASURED;
}
