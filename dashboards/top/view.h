/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A view is a table's description. To add one, write its file and list it in views.c. */
#pragma once

#include <math.h>

#include "model/snapshot.h"
#include "top/pen.h"
#include "util/digest.h"

#define TOP_MAX_VIEWS 9 /* each has a digit */
#define TOP_MAX_COLUMNS 40

/* Shown as "-", and sorted last. */
#define TOP_NOT_MEASURED NAN

struct top_scope;
struct top_trend;

/* The local QPs that a row stands for, taken together. */
struct top_qps {
	const struct rscope_local_qp *worst; /* NULL if it has none */
	uint32_t live;
	uint32_t traced; /* the rest is of these */
	double operations_per_second;
	uint64_t outstanding;
	uint64_t wait_ns; /* these three are the highest of any, or 0 */
	uint64_t p50_ns;
	uint64_t p99_ns;
};

/* Rows point into the snapshot, and are listed again for each new one. */
struct top_row {
	const struct rscope_snapshot *snapshot;
	const void *item;
	int kind;	   /* of its item, in a view that has several */
	uint64_t identity; /* the same in every snapshot: the selection follows it */
	enum top_style style;
	/* For the columns in cells.h, which views of traffic share. */
	const struct rscope_tally *tally;
	double packets_per_second;
	double bytes_per_second;
	const struct rscope_owner *owner; /* or NULL. The filter searches all of it. */
	/* Trouble is fresh when this count has grown, or when the view can tell that it is rising.
	 */
	uint64_t troubles;
	bool rising;
	bool urgent; /* it comes first, until the user chooses an order */
	struct top_qps qps;
	/* The table's own. */
	const struct top_trend *trend; /* or NULL */
	size_t position;
	unsigned char sort_key[32];
};

struct top_rows {
	RSCOPE_LIST(struct top_row) list;
};

struct top_cell {
	char s[256];
};

/* Which columns get the room, when there is not enough for all. */
enum top_need {
	TOP_ESSENTIAL,
	TOP_IMPORTANT,
	TOP_USEFUL,
	TOP_EXTRA,
};

/*
 * A cell is its words, its host, or its number in its format: the first that the column has. It
 * sorts by its host, its number or its words, likewise. The filter searches words and hosts.
 */
struct top_column {
	const char *title;
	const char *help;
	enum top_need need;
	int which; /* lets one function serve several columns */
	struct top_cell (*words)(const struct top_row *row, int which);
	const struct rscope_addr *(*host)(const struct top_row *row, int which);
	double (*number)(const struct top_row *row, int which);
	struct rscope_text (*format)(double number);
	/* Optional: the column is left out unless this holds for some row. */
	bool (*applies)(const struct top_row *row);
	/* Optional: likewise, and any other row is not measured, whatever the functions above. */
	bool (*only)(const struct top_row *row);
	int width;	/* the least, for numbers that would otherwise make the table jump about */
	bool fills;	/* takes whatever room is left */
	bool pictorial; /* not searched, and not printed in batch mode */
};

struct top_view {
	const char *name;
	const char *short_name; /* optional: for its tab on a narrow screen */
	const struct top_column *columns;
	int column_count;
	const char *sorted_by; /* a title */
	bool opens_with_detail;
	bool has_trends; /* its rows' rates and troubles are remembered */
	/* Returns 0 or -ENOMEM. */
	int (*list)(const struct rscope_snapshot *snapshot, struct top_rows *rows);
	/* What to say in place of an empty table. */
	const char *(*why_empty)(const struct rscope_snapshot *snapshot);
	void (*detail)(struct top_pen *pen, const struct top_row *row);
	/* Optional: the flows that Enter goes to. */
	bool (*scope_of)(const struct top_row *row, struct top_scope *scope);
	/* Optional: what belongs to no row. It goes below the table, even an empty one. */
	void (*footnote)(struct top_pen *pen, const struct rscope_snapshot *snapshot);
	/* Optional: whether batch mode prints that with no rows to go above it. */
	bool (*prints_when_empty)(const struct rscope_snapshot *snapshot);
	/* Optional: how the view's tab draws the eye. */
	enum top_style (*urgency)(const struct rscope_snapshot *snapshot);
};

extern struct top_view top_flows_view;
extern const struct top_view top_peers_view;
extern const struct top_view top_groups_view;
extern const struct top_view top_pauses_view;
extern const struct top_view top_findings_view;
extern const struct top_view top_warnings_view;
extern const struct top_view top_ports_view;
extern const struct top_view top_processes_view;
extern const struct top_view top_control_view;

extern const struct top_view *const top_views[];
extern const int top_view_count;

int top_view_index(const struct top_view *view);

/* Returns NULL if there is no memory for it. */
struct top_row *top_add_row(struct top_rows *rows, const void *item, uint64_t identity);

/* An item that has no serial number is identified by rscope_digest(), starting from 0. */
uint64_t top_identify_port(const struct rscope_port *port);

/* An identity as a hash table's key. */
struct rscope_key top_identity_key(uint64_t identity);
