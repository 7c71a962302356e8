// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's socket, served as seldom as an agent whose updates run late serves it. */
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

#define SILENT_CLIENTS 60
#define REPORT "{}\n"

static int write_report(FILE *out, const void *context)
{
	return fputs(REPORT, out) < 0;
}

static int connect_to(const struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	assert_int_equal(connect(fd, (const struct sockaddr *)address, sizeof(*address)), 0);
	return fd;
}

static void one_call_answers_a_client_behind_a_crowd(void **state)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char folder[] = "/tmp/rdmascope-server-XXXXXX", reply[16] = "";
	int silent[SILENT_CLIENTS], asker;
	struct rscope_server *server;
	struct rscope_error error;

	assert_non_null(mkdtemp(folder));
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", folder);
	assert_int_equal(
		rscope_server_open(address.sun_path, "root", write_report, NULL, &server, &error),
		0);
	for (int i = 0; i < SILENT_CLIENTS; i++)
		silent[i] = connect_to(&address);
	asker = connect_to(&address);
	assert_true(dprintf(asker, RSCOPE_SNAPSHOT_REQUEST) > 0);

	rscope_server_serve(server);
	assert_int_equal(recv(asker, reply, sizeof(reply) - 1, MSG_DONTWAIT), strlen(REPORT));
	assert_string_equal(reply, REPORT);

	for (int i = 0; i < SILENT_CLIENTS; i++)
		close(silent[i]);
	close(asker);
	rscope_server_close(server);
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket.lock", folder);
	unlink(address.sun_path);
	assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_call_answers_a_client_behind_a_crowd),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
