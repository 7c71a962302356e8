// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The owner's steps. Its region is poison wherever nothing has landed. */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "peer.h"
#include "util/pattern.h"

#define MOST_TABLES 4
#define MOST_IMMEDIATES 64

static struct rscope_agent *agent;
static struct rscope_pointer_table *tables[MOST_TABLES];

/* Over the links and the immediates, which the serving thread shares. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ibv_wc immediates[MOST_IMMEDIATES];
static size_t immediate_count;

static void serve_all(void)
{
	struct ibv_wc wc;

	while (rc_poll(&device, &wc, 1)) {
		struct link *link = link_of(&wc);

		if (link && link->offer && rscope_offer_takes(link->offer, &wc))
			continue;
		if (!wc.status && immediate_count < MOST_IMMEDIATES)
			immediates[immediate_count++] = wc;
	}
}

/* In a thread, so that rpc writes race with the steps as they would in a real server. */
static void *serve(void *unused)
{
	for (;;) {
		pthread_mutex_lock(&lock);
		serve_all();
		pthread_mutex_unlock(&lock);
		rc_wait(&device, NULL, now_ns() + PATIENCE_NS);
	}
	return NULL;
}

void start_owner(void)
{
	pthread_t thread;

	memset(region->addr, POISON, REGION_BYTES);
	agent = rscope_open_agent(NULL);
	rc_check(pthread_create(&thread, NULL, serve, NULL), "start a thread");
}

struct rscope_pointer_table *table_at(uint64_t number)
{
	return tables[number];
}

bool is_poison(const char *bytes, size_t length)
{
	return !length || (*bytes == (char)POISON && !memcmp(bytes, bytes + 1, length - 1));
}

/* LINK MTU. Answers the QP's number. */
static void connect_link(const uint64_t *numbers)
{
	pthread_mutex_lock(&lock);
	answer("%u", open_link(numbers));
	pthread_mutex_unlock(&lock);
}

/* TABLE SLOTS WITH_AGENT */
static void create_table(const uint64_t *numbers)
{
	tables[numbers[0]] = rscope_create_table(numbers[2] ? agent : NULL, region, numbers[1]);
	answer_errno(tables[numbers[0]] ? 0 : errno);
}

/* LINK TABLE METHOD. Answers the method, and the description as numbers. */
static void offer(const uint64_t *numbers)
{
	struct link *link = &links[numbers[0]];
	union description description;

	pthread_mutex_lock(&lock);
	link->offer =
		rscope_offer_table(tables[numbers[1]], link->rc.qp, numbers[2], &description.whole);
	if (link->offer)
		answer("%s", rscope_indirect_method_str(rscope_offer_method(link->offer)));
	else
		answer_errno(errno);
	for (size_t i = 0; link->offer && i < RSCOPE_ARRAY_SIZE(description.words); i++)
		answer(" %" PRIu64, description.words[i]);
	pthread_mutex_unlock(&lock);
}

/* LINK. The QP goes too, and no write is waited for. */
static void close_link(const uint64_t *numbers)
{
	struct link *link = &links[numbers[0]];
	int err = 0;

	pthread_mutex_lock(&lock);
	if (link->offer)
		err = rscope_revoke_offer(link->offer, 0, RSCOPE_RETIRE_DISCONNECT);
	answer_errno(err ?: ibv_destroy_qp(link->rc.qp));
	*link = (struct link){ 0 };
	pthread_mutex_unlock(&lock);
}

/* TABLE SLOT START LENGTH. A length of 0 is the null pointer. */
static void point(const uint64_t *numbers)
{
	answer_errno(rscope_set_pointer(tables[numbers[0]], numbers[1],
					numbers[3] ? at(numbers[2]) : NULL, numbers[3]));
}

/* TABLE MILLISECONDS FLAGS */
static void retire(const uint64_t *numbers)
{
	answer_errno(rscope_retire_buffers(tables[numbers[0]], (int)numbers[1], numbers[2]));
}

/* TABLE. Answers the numbers of the QPs that retiring has disconnected. */
static void list_disconnected(const uint64_t *numbers)
{
	for (struct ibv_qp *qp; (qp = rscope_next_disconnected(tables[numbers[0]]));)
		answer("%u ", qp->qp_num);
}

/* Answers VALUE:LENGTH for each that has come since the last time. */
static void list_immediates(const uint64_t *numbers)
{
	pthread_mutex_lock(&lock);
	serve_all();
	for (const struct ibv_wc *wc = immediates; wc < immediates + immediate_count; wc++)
		answer("%u:%u ", be32toh(wc->imm_data), wc->byte_len);
	immediate_count = 0;
	pthread_mutex_unlock(&lock);
}

/* START LENGTH SEED */
static void look(const uint64_t *numbers)
{
	if (rscope_pattern_matches(at(numbers[0]), numbers[1], numbers[2]))
		answer("whole");
	else
		answer("%s", is_poison(at(numbers[0]), numbers[1]) ? "untouched" : "torn");
}

/* As look, and then poisons it. */
static void take(const uint64_t *numbers)
{
	look(numbers);
	memset(at(numbers[0]), POISON, numbers[1]);
}

/* Answers whether all the region is poison. */
static void sweep(const uint64_t *numbers)
{
	answer("%s", is_poison(at(0), REGION_BYTES) ? "untouched" : "touched");
}

const struct step owner_steps[] = {
	{ "connect", connect_link },
	{ "close", close_link },
	{ "table", create_table },
	{ "offer", offer },
	{ "point", point },
	{ "retire", retire },
	{ "disconnected", list_disconnected },
	{ "receive", post_receives },
	{ "immediates", list_immediates },
	{ "look", look },
	{ "take", take },
	{ "sweep", sweep },
	{ "churn", churn },
	{ "claim", claim },
	{ 0 },
};
