// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "mock.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct mock mock;

static void drop_page(void)
{
	if (mock.page)
		munmap(mock.page, sizeof(*mock.page));
}

static void take_group(int fd)
{
	struct rscope_group_page *page =
		mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	assert(page != MAP_FAILED && fcntl(fd, F_GET_SEALS) & F_SEAL_SHRINK);
	page->id = MOCK_GROUP_ID;
	page->qpn = RSCOPE_VIRTUAL_QPNS;
	page->rkey = MOCK_RKEY;
	page->address = page->plan.address;
	for (__u32 i = 0; i < page->plan.member_count; i++)
		page->members[i].peer_qpn = RSCOPE_VIRTUAL_QPNS + 1 + i;
	snprintf(page->cause, sizeof(page->cause), "the page's cause");
	page->stage = mock.stage;
	drop_page();
	mock.page = page;
}

static bool answer(void)
{
	struct rscope_reply reply = { .text = "the agent's refusal" };
	struct rscope_request request;
	int passed;

	if (rscope_receive_with(mock.client, &request, sizeof(request), &passed, 0) <= 0)
		return false;
	if (request.kind == RSCOPE_SHARE_ACCOUNTS) {
		__atomic_add_fetch(&mock.shares, 1, __ATOMIC_RELEASE);
	} else if (request.kind == RSCOPE_DELETE_GROUP) {
		mock.deleted_id = request.index;
	} else if (request.kind == RSCOPE_CREATE_GROUP) {
		__atomic_add_fetch(&mock.creations, 1, __ATOMIC_RELEASE);
		mock.sender = request.enrolment;
		reply.error = mock.refusal;
		if (!reply.error)
			take_group(passed);
	}
	if (passed >= 0)
		close(passed);
	rscope_send_with(mock.client, &reply, sizeof(reply), -1, 0);
	return !(mock.dies && mock.page);
}

static void *serve(void *unused)
{
	while ((mock.client = accept(mock.listener, NULL, NULL)) >= 0) {
		while (answer())
			;
		close(mock.client);
	}
	return NULL;
}

void mock_start(void)
{
	struct sockaddr_un address;

	mock = (struct mock){ .stage = RSCOPE_GROUP_ROUTED,
			      .folder = P_tmpdir "/rdmascope-XXXXXX",
			      .listener = socket(AF_UNIX, SOCK_SEQPACKET, 0) };
	if (mock.listener < 0 || !mkdtemp(mock.folder))
		abort();
	snprintf(mock.path, sizeof(mock.path), "%s/control.sock", mock.folder);
	if (rscope_agent_address(mock.path, &address) ||
	    bind(mock.listener, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(mock.listener, 1) || pthread_create(&mock.thread, NULL, serve, NULL))
		abort();
}

void mock_hang_up(void)
{
	shutdown(mock.client, SHUT_RDWR);
}

void mock_stop(void)
{
	shutdown(mock.listener, SHUT_RDWR);
	pthread_join(mock.thread, NULL);
	close(mock.listener);
	unlink(mock.path);
	rmdir(mock.folder);
	drop_page();
}
