// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's socket, served as seldom as an agent whose updates run late serves it. */
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cmocka.h>

#include "control/socket/server.h"
#include "proto/agent.h"

#define SILENT_CLIENTS 200
#define ASKERS 20
#define PATIENCE_MS 30000

/* Far more than a socket's buffer, as a report on thousands of flows is. */
#define REPORT_BYTES (4 << 20)

struct scene {
	char folder[32];
	struct sockaddr_un address;
	struct rscope_server *server;
	char letter; /* that the report is made of; 0 if it cannot be written */
	int written;
};

static int write_report(FILE *out, const void *context)
{
	struct scene *scene = (struct scene *)context;

	scene->written++;
	for (int i = 0; i < REPORT_BYTES && scene->letter; i++)
		putc_unlocked(scene->letter, out);
	return scene->letter ? 0 : -ENOMEM;
}

static int set_up(void **state)
{
	static struct scene scene;
	struct rscope_error error;

	scene = (struct scene){ "/tmp/rdmascope-server-XXXXXX", .address.sun_family = AF_UNIX,
				.letter = 'a' };
	assert_non_null(mkdtemp(scene.folder));
	snprintf(scene.address.sun_path, sizeof(scene.address.sun_path), "%s/socket", scene.folder);
	*state = &scene;
	return rscope_server_open(scene.address.sun_path, "root", write_report, &scene,
				  &scene.server, &error);
}

static int tear_down(void **state)
{
	struct scene *scene = *state;
	char lock[64];

	rscope_server_close(scene->server);
	snprintf(lock, sizeof(lock), "%s/socket.lock", scene->folder);
	unlink(lock);
	return rmdir(scene->folder);
}

static void await(int fd)
{
	assert_int_equal(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, PATIENCE_MS), 1);
}

static int connect_to(const struct scene *scene)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	assert_int_equal(
		connect(fd, (const struct sockaddr *)&scene->address, sizeof(scene->address)), 0);
	return fd;
}

static int ask(const struct scene *scene)
{
	int fd = connect_to(scene);

	assert_true(dprintf(fd, RSCOPE_SNAPSHOT_REQUEST) > 0);
	return fd;
}

static void serve_once(const struct scene *scene)
{
	await(rscope_server_fd(scene->server));
	rscope_server_serve(scene->server);
}

/* All that comes until the end, less the spaces ahead of it. */
static const char *reply_on(int fd)
{
	static char reply[REPORT_BYTES + 4096];
	size_t size = 0;

	for (ssize_t got = 1; got; size += got) {
		await(fd);
		got = read(fd, reply + size, sizeof(reply) - 1 - size);
		assert_true(got >= 0);
	}
	close(fd);
	reply[size] = '\0';
	return reply + strspn(reply, " ");
}

static void assert_whole(int fd, const char *letter)
{
	const char *reply = reply_on(fd);

	assert_int_equal(strlen(reply), REPORT_BYTES);
	assert_int_equal(strspn(reply, letter), REPORT_BYTES);
}

static void one_call_answers_a_client_behind_a_crowd(void **state)
{
	int silent[SILENT_CLIENTS], asker;

	for (int i = 0; i < SILENT_CLIENTS; i++)
		silent[i] = connect_to(*state);
	asker = ask(*state);
	serve_once(*state);
	assert_whole(asker, "a");
	for (int i = 0; i < SILENT_CLIENTS; i++)
		close(silent[i]);
}

static void answers_go_on_whole_during_an_update(void **state)
{
	struct scene *scene = *state;
	int askers[ASKERS], later;

	for (int i = 0; i < ASKERS; i++)
		askers[i] = ask(scene);
	serve_once(scene);
	for (int i = 0; i < ASKERS; i++)
		await(askers[i]);
	assert_whole(ask(scene), "a");
	assert_int_equal(scene->written, 1);

	scene->letter = 'b';
	rscope_server_update(scene->server);
	for (int i = 0; i < ASKERS; i++)
		assert_whole(askers[i], "a");
	later = ask(scene);
	/* This is a space, which shows that the agent is alive. */
	await(later);
	serve_once(scene);
	assert_whole(later, "b");
}

static void a_report_that_cannot_be_made_is_an_error_and_is_tried_again(void **state)
{
	struct scene *scene = *state;
	int asker = ask(scene);

	scene->letter = 0;
	serve_once(scene);
	assert_non_null(strstr(reply_on(asker), "{\"error\":\"it has no memory"));
	scene->letter = 'a';
	asker = ask(scene);
	serve_once(scene);
	assert_whole(asker, "a");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(one_call_answers_a_client_behind_a_crowd),
		TEST(answers_go_on_whole_during_an_update),
		TEST(a_report_that_cannot_be_made_is_an_error_and_is_tried_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
