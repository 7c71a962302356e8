// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Host by host. Past a few dozen, neighbours by address share a row, and its worst pair shows. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "format/page/html.h"
#include "model/ends.h"
#include "model/verbs/shown.h"

#define MOST_ROWS 32
#define ROWS_WITH_FIGURES 8
#define SHADES 4
#define LISTED_HOSTS 10

/* The worst is the last. */
enum state {
	SILENT,
	WELL,
	LOSSY,
	FAILED,
};

struct pair {
	uint64_t bytes;
	uint64_t resends;
	size_t pairs; /* in a cell */
	size_t troubled;
	struct rscope_key worst;
	uint8_t state;
	bool has_bytes;
	bool from_packets;
};

struct host {
	struct rscope_addr address;
	size_t place; /* in the order of addresses */
	size_t pairs;
	size_t troubled;
};

struct matrix {
	const struct page *page;
	struct rscope_directory directory;
	struct rscope_hash pairs;
	struct rscope_hash hosts;
	struct host *sorted;
	size_t hosts_a_row;
	size_t rows;
	uint64_t most_bytes;
	struct pair cells[MOST_ROWS][MOST_ROWS];
};

static struct host *host_at(struct matrix *matrix, const struct rscope_addr *address)
{
	return rscope_hash_find_or_add(&matrix->hosts, &(struct rscope_key){ .src = *address });
}

static struct pair *pair_of(struct matrix *matrix, const struct rscope_addr *src,
			    const struct rscope_addr *dst)
{
	if (!host_at(matrix, src) || !host_at(matrix, dst))
		return NULL;
	return rscope_hash_find_or_add(&matrix->pairs,
				       &(struct rscope_key){ .src = *src, .dst = *dst });
}

static int add_flow(struct matrix *matrix, const struct rscope_flow *flow)
{
	struct rscope_key hosts = rscope_flow_hosts(flow);
	struct pair *pair = pair_of(matrix, &hosts.src, &hosts.dst);

	if (!pair)
		return -ENOMEM;
	pair->from_packets = pair->has_bytes = true;
	pair->bytes += rscope_flow_count(flow, RSCOPE_PAYLOAD_BYTES);
	pair->resends += rscope_flow_count(flow, RSCOPE_RETRANSMITTED);
	pair->state = rscope_max(pair->state, rscope_flow_failed(flow)	  ? FAILED
					      : rscope_flow_mishaps(flow) ? LOSSY
									  : WELL);
	return 0;
}

/* Where a QP's own address is not known, any of its host's keeps it apart from other hosts'. */
static const struct rscope_addr *source_of(const struct matrix *matrix,
					   const struct rscope_local_qp *qp)
{
	if (rscope_addr_is_unspecified(&qp->path.source))
		rscope_list_for_each(host, &matrix->page->snapshot->chronicle.hosts)
			if (host->name == qp->ends.host && host->addresses.count)
				return &host->addresses.items[host->addresses.count - 1];
	return &qp->path.source;
}

static int add_qp(struct matrix *matrix, const struct rscope_local_qp *qp)
{
	enum rscope_qp_condition condition = rscope_qp_condition(qp);
	struct pair *pair;

	if (!rscope_peer_is_known(&qp->peer))
		return 0;
	pair = pair_of(matrix, source_of(matrix, qp), &qp->peer.address);
	if (!pair)
		return -ENOMEM;
	if (qp->work.known && !pair->from_packets) {
		pair->bytes += qp->work.counts.sent_bytes + qp->work.counts.read_bytes;
		pair->has_bytes = true;
	}
	pair->state = rscope_max(pair->state, condition >= RSCOPE_QP_STALLED   ? FAILED
					      : condition == RSCOPE_QP_RESUMED ? LOSSY
									       : WELL);
	return 0;
}

/* A finding knows of trouble that no count shows, such as a connection that was refused. */
static int add_finding(struct matrix *matrix, const struct rscope_finding *finding)
{
	struct rscope_prefix src, dst;
	struct pair *pair;

	if (finding->severity == RSCOPE_INFO || !rscope_hosts_parse(finding->src.s, &src) ||
	    !rscope_hosts_parse(finding->dst.s, &dst))
		return 0;
	pair = pair_of(matrix, &src.addr, &dst.addr);
	if (!pair)
		return -ENOMEM;
	pair->state = rscope_max(pair->state, finding->severity == RSCOPE_ERROR ? FAILED : LOSSY);
	return 0;
}

static int gather(struct matrix *matrix)
{
	const struct rscope_snapshot *snapshot = matrix->page->snapshot;
	int err = 0;

	for (size_t i = 0; i < snapshot->flows.count && !err; i++)
		err = add_flow(matrix, snapshot->flows.items[i]);
	rscope_list_for_each(qp, &snapshot->host.qps)
		err = err ?: add_qp(matrix, qp);
	rscope_list_for_each(finding, &snapshot->findings)
		err = err ?: add_finding(matrix, finding);
	return err;
}

static int by_address(const void *left, const void *right)
{
	return memcmp(&((const struct host *)left)->address, &((const struct host *)right)->address,
		      sizeof(struct rscope_addr));
}

static int most_troubled_host_first(const void *left, const void *right)
{
	const struct host *a = left, *b = right;

	return rscope_compare(b->troubled, a->troubled) ?: by_address(a, b);
}

static void add_to_cell(struct matrix *matrix, const struct pair *pair)
{
	const struct rscope_key *key = rscope_hash_key(pair);
	size_t src = host_at(matrix, &key->src)->place, dst = host_at(matrix, &key->dst)->place;
	struct pair *cell = &matrix->cells[src / matrix->hosts_a_row][dst / matrix->hosts_a_row];
	bool troubled = pair->state > WELL;

	if (pair->state > cell->state) {
		cell->state = pair->state;
		cell->worst = *key;
	}
	cell->bytes += pair->bytes;
	cell->resends += pair->resends;
	cell->has_bytes |= pair->has_bytes;
	cell->pairs++;
	cell->troubled += troubled;
	matrix->most_bytes = rscope_max(matrix->most_bytes, cell->bytes);
	matrix->sorted[src].pairs++;
	matrix->sorted[src].troubled += troubled;
	matrix->sorted[dst].pairs += src != dst;
	matrix->sorted[dst].troubled += troubled && src != dst;
}

static int arrange(struct matrix *matrix)
{
	size_t count = 0;
	const struct pair *pair;
	const struct host *host;

	matrix->sorted = calloc(matrix->hosts.count, sizeof(*matrix->sorted));
	if (!matrix->sorted)
		return -ENOMEM;
	rscope_hash_for_each(host, &matrix->hosts)
		matrix->sorted[count++].address = rscope_hash_key(host)->src;
	qsort(matrix->sorted, count, sizeof(*matrix->sorted), by_address);
	for (size_t i = 0; i < count; i++)
		host_at(matrix, &matrix->sorted[i].address)->place = i;
	matrix->hosts_a_row = (count - 1) / MOST_ROWS + 1;
	matrix->rows = (count - 1) / matrix->hosts_a_row + 1;
	rscope_hash_for_each(pair, &matrix->pairs)
		add_to_cell(matrix, pair);
	return 0;
}

static struct rscope_text host_text(const struct matrix *matrix, const struct rscope_addr *address)
{
	struct rscope_text text = { "local" };
	const char *name = rscope_page_has_hosts(matrix->page)
				   ? rscope_host_at(&matrix->directory, address)
				   : NULL;

	if (name)
		snprintf(text.s, sizeof(text.s), "%.16s %.46s", name, rscope_addr_text(address).s);
	else if (!rscope_addr_is_unspecified(address))
		text = rscope_addr_text(address);
	return text;
}

static void write_header(const struct matrix *matrix, size_t row, const char *scope)
{
	size_t first = row * matrix->hosts_a_row;
	size_t more = rscope_min(matrix->hosts_a_row, matrix->hosts.count - first) - 1;

	rscope_html(matrix->page, "<th scope=%s><span>%s", scope,
		    host_text(matrix, &matrix->sorted[first].address).s);
	if (more)
		rscope_html(matrix->page, " +%zu", more);
	fputs("</span>", matrix->page->out);
}

static void write_cell(const struct matrix *matrix, const struct pair *cell)
{
	static const char *const classes[] = { [WELL] = "busy", "lossy", "failed" };
	static const char *const signs[] = { [WELL] = "", "!", "×" };
	struct rscope_text bytes = cell->has_bytes ? rscope_bytes_text((double)cell->bytes)
						   : (struct rscope_text){ "not counted" };
	const struct page *page = matrix->page;

	if (!cell->state) {
		fputs("<td>", page->out);
		return;
	}
	rscope_html(page, "<td class=\"%s s%d\" title=\"", classes[cell->state],
		    (int)ceil(SHADES * (double)cell->bytes / (double)(matrix->most_bytes ?: 1)));
	if (cell->pairs > 1)
		rscope_html(page, "%zu pairs, %zu troubled, such as ", cell->pairs, cell->troubled);
	rscope_html(page, "%s → %s; %s", host_text(matrix, &cell->worst.src).s,
		    host_text(matrix, &cell->worst.dst).s, bytes.s);
	if (cell->resends)
		rscope_html(page, ", %" PRIu64 " resent", cell->resends);
	rscope_html(page, "\">%s", signs[cell->state]);
	if (matrix->rows <= ROWS_WITH_FIGURES)
		rscope_html(page, " %s", bytes.s);
}

static void list_hosts(struct matrix *matrix)
{
	const struct page *page = matrix->page;

	qsort(matrix->sorted, matrix->hosts.count, sizeof(*matrix->sorted),
	      most_troubled_host_first);
	if (!matrix->sorted->troubled)
		return;
	rscope_page_begin_table(page, "troubled-hosts", "Most troubled hosts|>Troubled pairs|>Of");
	for (size_t i = 0;
	     i < rscope_min(matrix->hosts.count, LISTED_HOSTS) && matrix->sorted[i].troubled; i++) {
		rscope_html(page, "<tr><td>%s", host_text(matrix, &matrix->sorted[i].address).s);
		rscope_page_count(page, matrix->sorted[i].troubled, true);
		rscope_page_count(page, matrix->sorted[i].pairs, false);
	}
	rscope_page_end_table(page, 0, 0);
}

static void write_matrix(struct matrix *matrix)
{
	const struct page *page = matrix->page;
	bool is_dense = matrix->rows > ROWS_WITH_FIGURES;

	rscope_html(
		page,
		"<section id=hosts><h2>Host by host</h2><div class=beside><div class=wide><table class=\"matrix%s\"><tr><th>from ↓ to →",
		is_dense ? " dense" : "");
	for (size_t column = 0; column < matrix->rows; column++)
		write_header(matrix, column, "col");
	for (size_t row = 0; row < matrix->rows; row++) {
		fputs("\n<tr>", page->out);
		write_header(matrix, row, "row");
		for (size_t column = 0; column < matrix->rows; column++)
			write_cell(matrix, &matrix->cells[row][column]);
	}
	fputs("</table></div>\n", page->out);
	if (is_dense)
		list_hosts(matrix);
	fputs("</div><p class=note>Rows are requesters and columns responders. A stronger blue is more data, and an empty cell had none that was seen. <span class=lossy>!</span> is resends, NAKs or a warning. <span class=failed>×</span> is a failure or a stall.",
	      page->out);
	if (matrix->hosts_a_row > 1)
		rscope_html(
			page,
			" There are %zu hosts, so %zu neighbours by address share each row and column, and a cell shows its worst pair.",
			matrix->hosts.count, matrix->hosts_a_row);
	fputs("</p></section>\n", page->out);
}

int rscope_page_matrix(const struct page *page)
{
	struct matrix *matrix = calloc(1, sizeof(*matrix));
	int err;

	if (!matrix)
		return -ENOMEM;
	matrix->page = page;
	rscope_hash_init(&matrix->pairs, sizeof(struct pair));
	rscope_hash_init(&matrix->hosts, sizeof(struct host));
	err = rscope_directory_init(&matrix->directory, page->snapshot) ?: gather(matrix);
	if (!err && matrix->pairs.count)
		err = arrange(matrix);
	if (!err && matrix->pairs.count)
		write_matrix(matrix);
	rscope_hash_clear(&matrix->pairs);
	rscope_hash_clear(&matrix->hosts);
	rscope_directory_free(&matrix->directory);
	free(matrix->sorted);
	free(matrix);
	return err;
}
