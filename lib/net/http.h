/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Serves the latest page of metrics, from a thread of its own, so that no client holds us up. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "util/error.h"
#include "util/text.h"

/* One more takes the place of the oldest. */
#define RSCOPE_HTTP_CLIENTS 32

union rscope_http_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct rscope_http;

/* "192.0.2.1:9737" or "[2001:db8::1]:9737". An IPv4 address may have the brackets too. */
bool rscope_http_parse(const char *text, union rscope_http_address *address);

/* A client has @patience_ns to ask and to read. Until there is a page, the answer is 503. */
int rscope_http_open(const char *address, uint64_t patience_ns, struct rscope_http **opened,
		     struct rscope_error *error);
void rscope_http_close(struct rscope_http *http);

/* The one that the kernel chose, if the address had 0. */
uint16_t rscope_http_port(const struct rscope_http *http);

/* Takes over @page, even on -ENOMEM. After @fresh_ns with no newer one, the answer is 503. */
int rscope_http_publish(struct rscope_http *http, char *page, size_t size, uint64_t fresh_ns);
