// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The server of metrics, on loopback: stale pages, and clients that are slow or many. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net/http.h"
#include "util/clock.h"

#define HOUR_NS (3600 * RSCOPE_SECOND)
#define SCRAPE "GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n"
/* More than the kernel's buffers hold. */
#define LARGE_PAGE (16 << 20)

static struct rscope_http *open_server(uint64_t patience_ns)
{
	struct rscope_error error;
	struct rscope_http *http;

	assert_int_equal(rscope_http_open("127.0.0.1:0", patience_ns, &http, &error), 0);
	return http;
}

static void publish(struct rscope_http *http, char letter, size_t size, uint64_t fresh_ns)
{
	char *page = malloc(size);

	assert_non_null(page);
	assert_int_equal(rscope_http_publish(http, memset(page, letter, size), size, fresh_ns), 0);
}

static int ask(const struct rscope_http *http, const char *request)
{
	struct sockaddr_in to = { .sin_family = AF_INET,
				  .sin_port = htons(rscope_http_port(http)),
				  .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 60 },
		   sizeof(struct timeval));
	assert_int_equal(connect(fd, (struct sockaddr *)&to, sizeof(to)), 0);
	assert_int_equal(send(fd, request, strlen(request), 0), strlen(request));
	return fd;
}

/* Reads to the end, and returns how often @letter came. */
static size_t expect(int fd, const char *status, char letter)
{
	char bytes[65536] = "";
	size_t count = 0;
	ssize_t got;

	assert_int_equal(recv(fd, bytes, strlen("HTTP/1.1 200"), MSG_WAITALL), 12);
	assert_string_equal(bytes + strlen("HTTP/1.1 "), status);
	while ((got = recv(fd, bytes, sizeof(bytes), 0)) > 0)
		for (ssize_t i = 0; i < got; i++)
			count += bytes[i] == letter;
	close(fd);
	return count;
}

static bool hears(int fd, int milliseconds)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, milliseconds) > 0;
}

static void only_a_fresh_page_is_served(void **state)
{
	struct rscope_http *http = open_server(HOUR_NS);

	expect(ask(http, SCRAPE), "503", 0);
	publish(http, '#', 100, HOUR_NS);
	assert_int_equal(expect(ask(http, SCRAPE), "200", '#'), 100);
	assert_int_equal(expect(ask(http, "HEAD /metrics HTTP/1.0\r\n\r\n"), "200", '#'), 0);
	expect(ask(http, "GET /healthz HTTP/1.0\r\n\r\n"), "200", 0);
	expect(ask(http, "GET / HTTP/1.0\r\n\r\n"), "404", 0);
	expect(ask(http, "DELETE /metrics HTTP/1.0\r\n\r\n"), "405", 0);
	publish(http, '#', 100, 0);
	assert_int_equal(expect(ask(http, SCRAPE), "503", '#'), 0);
	expect(ask(http, "GET /healthz HTTP/1.0\r\n\r\n"), "503", 0);
	rscope_http_close(http);
}

static void a_slow_reader_gets_its_whole_page_through_a_crowd(void **state)
{
	struct rscope_http *http = open_server(HOUR_NS);
	int idle[3 * RSCOPE_HTTP_CLIENTS], slow, kept = 0;

	publish(http, '#', LARGE_PAGE, HOUR_NS);
	slow = ask(http, SCRAPE);
	assert_true(hears(slow, 60000));
	publish(http, '@', 100, HOUR_NS);
	for (int i = 0; i < 3 * RSCOPE_HTTP_CLIENTS; i++)
		idle[i] = ask(http, "GET /met");
	assert_int_equal(expect(ask(http, SCRAPE), "200", '@'), 100);
	assert_int_equal(expect(slow, "200", '#'), LARGE_PAGE);
	for (int i = 0; i < 3 * RSCOPE_HTTP_CLIENTS; i++) {
		kept += !hears(idle[i], 0);
		close(idle[i]);
	}
	assert_in_range(kept, 1, RSCOPE_HTTP_CLIENTS);
	rscope_http_close(http);
}

static void stuck_readers_make_room_too(void **state)
{
	struct rscope_http *http = open_server(HOUR_NS);
	int stuck[RSCOPE_HTTP_CLIENTS + 4];

	publish(http, '#', LARGE_PAGE, HOUR_NS);
	for (int i = 0; i < RSCOPE_HTTP_CLIENTS + 4; i++) {
		stuck[i] = ask(http, SCRAPE);
		assert_true(hears(stuck[i], 60000));
	}
	assert_int_equal(expect(ask(http, SCRAPE), "200", '#'), LARGE_PAGE);
	rscope_http_close(http);
	for (int i = 0; i < RSCOPE_HTTP_CLIENTS + 4; i++)
		close(stuck[i]);
}

static void a_trickle_does_not_keep_a_place(void **state)
{
	struct rscope_http *http = open_server(100 * RSCOPE_MS);
	int fd = ask(http, "GET /"), sent = 0;

	while (sent++ < 3000 && !hears(fd, 20))
		send(fd, "a", 1, MSG_NOSIGNAL);
	assert_true(hears(fd, 0));
	close(fd);
	rscope_http_close(http);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_fresh_page_is_served),
		cmocka_unit_test(a_slow_reader_gets_its_whole_page_through_a_crowd),
		cmocka_unit_test(stuck_readers_make_room_too),
		cmocka_unit_test(a_trickle_does_not_keep_a_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
