// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "top/cells.h"

#include <stdarg.h>
#include <string.h>
#include <time.h>

#include "model/metrics.h"
#include "model/names.h"

/* A few marks are congestion control at work. From this share of packets, they are trouble. */
#define CONGESTED_PERCENT 1

struct top_cell top_cell(const char *format, ...)
{
	struct top_cell cell;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cell.s, sizeof(cell.s), format, arguments);
	va_end(arguments);
	return cell;
}

struct top_cell top_words_or_dash(const char *words)
{
	return top_cell("%s", *words ? words : "-");
}

struct top_cell top_column_cell(const struct top_column *column, const struct top_row *row)
{
	double number;

	if (column->only && !column->only(row))
		return top_cell("-");
	if (column->words)
		return column->words(row, column->which);
	if (column->host)
		return top_cell("%s", rscope_addr_text(column->host(row, column->which)).s);
	number = column->number(row, column->which);
	return isnan(number) ? top_cell("-") : top_cell("%s", column->format(number).s);
}

struct rscope_text top_duration(double ns)
{
	struct rscope_text text = rscope_duration_text((uint64_t)ns);
	char *space = strchr(text.s, ' ');

	if (space)
		memmove(space, space + 1, strlen(space));
	return text;
}

struct rscope_text top_ratio(double ratio)
{
	struct rscope_text text;

	snprintf(text.s, sizeof(text.s), "%.2f", ratio);
	return text;
}

struct rscope_text top_integer(double number)
{
	struct rscope_text text;

	snprintf(text.s, sizeof(text.s), "%.0f", number);
	return text;
}

struct rscope_text top_quantity(double number)
{
	if (isnan(number))
		return (struct rscope_text){ "-" };
	return number > 0 && number < 1 ? (struct rscope_text){ "<1" }
					: rscope_quantity_text(number);
}

struct rscope_text top_percent(double share)
{
	struct rscope_text text = { "-" };

	if (share > 0 && share < 0.01)
		return (struct rscope_text){ "<1%" };
	if (!isnan(share))
		snprintf(text.s, sizeof(text.s), "%.0f%%", share * 100);
	return text;
}

struct rscope_text top_time_of_day(const struct rscope_snapshot *snapshot, uint64_t ns)
{
	time_t seconds = (time_t)(rscope_wall_time(snapshot, ns) / RSCOPE_SECOND);
	struct rscope_text text = { "-" };
	struct tm local;

	if (ns && localtime_r(&seconds, &local))
		strftime(text.s, sizeof(text.s), "%T", &local);
	return text;
}

uint64_t top_count(const struct rscope_tally *tally, int counter)
{
	const __u64 *counts = tally->counts;

	if (counter == TOP_ALL_GAPS)
		return rscope_all_gaps(tally);
	if (counter == TOP_ALL_NAKS)
		return counts[RSCOPE_NAKS_SEQUENCE] + counts[RSCOPE_NAKS_RNR] +
		       counts[RSCOPE_NAKS_FATAL];
	if (counter == TOP_WIRE_PACKETS)
		return rscope_elapsed(counts[RSCOPE_CAPTURE_COPIES], counts[RSCOPE_FRAMES]);
	return counts[counter];
}

double top_mean_rate(const struct rscope_tally *tally, int counter)
{
	uint64_t ns = rscope_elapsed(tally->first_ns, tally->last_ns);

	return ns ? (double)top_count(tally, counter) * RSCOPE_SECOND / (double)ns
		  : TOP_NOT_MEASURED;
}

enum top_style top_counter_style(int counter)
{
	switch (counter) {
	case RSCOPE_NAKS_FATAL:
	case RSCOPE_NAKS_INVALID_REQUEST:
	case RSCOPE_NAKS_REMOTE_ACCESS:
	case RSCOPE_NAKS_REMOTE_OPERATION:
		return TOP_ERROR;
	case TOP_ALL_NAKS:
	case RSCOPE_RETRANSMITTED:
	case RSCOPE_TIMEOUTS:
	case RSCOPE_NAKS_SEQUENCE:
	case RSCOPE_NAKS_RNR:
	case RSCOPE_LOSSES_BEFORE:
	case RSCOPE_LOSSES_AFTER:
	case RSCOPE_READ_LOSSES:
	case RSCOPE_REORDERED:
		return TOP_WARNING;
	default:
		/* Gaps are among these: alone, they may be the capture's and not the network's. */
		return TOP_PLAIN;
	}
}

bool top_is_congested(double marks, double packets)
{
	return marks > 0 && marks * 100 >= packets * CONGESTED_PERCENT;
}

uint64_t top_tally_troubles(const struct rscope_tally *tally)
{
	uint64_t marks = rscope_max(tally->counts[RSCOPE_ECN_MARKED], tally->counts[RSCOPE_CNPS]);
	uint64_t troubles = tally->operations[RSCOPE_OP_TERMINATE].packets;

	if (top_is_congested((double)marks, (double)tally->counts[RSCOPE_FRAMES]))
		troubles += marks;
	for (int counter = 0; counter < RSCOPE_FLOW_COUNTERS; counter++)
		if (top_counter_style(counter) != TOP_PLAIN)
			troubles += tally->counts[counter];
	return troubles;
}

enum top_style top_tally_style(const struct rscope_tally *tally)
{
	if (tally->counts[RSCOPE_NAKS_FATAL] || tally->operations[RSCOPE_OP_TERMINATE].packets)
		return TOP_ERROR;
	return top_tally_troubles(tally) ? TOP_WARNING : TOP_PLAIN;
}

enum top_style top_severity_style(enum rscope_severity severity)
{
	static const enum top_style styles[] = {
		[RSCOPE_INFO] = TOP_PLAIN,
		[RSCOPE_WARNING] = TOP_WARNING,
		[RSCOPE_ERROR] = TOP_ERROR,
	};

	return styles[severity];
}

const struct rscope_finding *top_worst_finding(const struct rscope_snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->findings.count; i++)
		if (!snapshot->findings.items[i].ended_ns)
			return &snapshot->findings.items[i];
	return NULL;
}

static const struct {
	const char *sign;
	int weight;
} marks[TOP_STYLES] = {
	[TOP_DIM] = { ".", 0 },		  [TOP_PLAIN] = { " ", 1 }, [TOP_WARNING] = { "!", 2 },
	[TOP_FRESH_WARNING] = { "+", 3 }, [TOP_ERROR] = { "X", 4 }, [TOP_ALARM] = { "#", 5 },
};

struct top_cell top_mark_words(const struct top_row *row, int unused)
{
	return top_cell("%s", marks[row->style].sign);
}

double top_mark_number(const struct top_row *row, int unused)
{
	return marks[row->style].weight;
}

struct top_cell top_operation_words(const struct top_row *row, int unused)
{
	enum rscope_operation operation = rscope_main_operation(row->tally);
	bool reads = operation == RSCOPE_OP_READ_REQUEST || operation == RSCOPE_OP_READ_RESPONSE;

	return top_cell("%s", reads ? "read" : rscope_operation_name(operation));
}

double top_rate_number(const struct top_row *row, int rate)
{
	return rate == TOP_PACKETS ? row->packets_per_second : row->bytes_per_second;
}

double top_count_number(const struct top_row *row, int counter)
{
	if (!rscope_is_measured(row->tally, counter == TOP_ALL_GAPS ? RSCOPE_PSN_GAPS : counter))
		return TOP_NOT_MEASURED;
	return (double)top_count(row->tally, counter);
}

double top_idle_number(const struct top_row *row, int unused)
{
	uint64_t ns = rscope_elapsed(row->tally->last_ns, row->snapshot->now_ns);

	/* In whole seconds, so that a busy flow's cell is still. */
	return floor((double)ns / RSCOPE_SECOND);
}

struct top_cell top_port_words(const struct top_row *row, int unused)
{
	return top_cell("%s", rscope_port_text(row->item).s);
}

bool top_row_has_owner(const struct top_row *row)
{
	return row->owner && rscope_owner_is_known(row->owner);
}

struct top_cell top_owner_words(const struct top_row *row, int unused)
{
	if (!top_row_has_owner(row))
		return top_cell("-");
	if (!row->owner->pid)
		return top_cell("[%s]", row->owner->command);
	return top_cell("%s", *row->owner->command ? row->owner->command : "?");
}

double top_pid_number(const struct top_row *row, int unused)
{
	return row->owner && row->owner->pid ? row->owner->pid : TOP_NOT_MEASURED;
}
