// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Handing the sheet to whoever listens, now or later. No call here waits. */
#include <poll.h>

#include "util/descriptor.h"
#include "verbs/trace/tracer.h"

#define MOST_TRACERS 4

/* A reader that hangs up may have refused us, and would only do so again. */
#define AFTER_HANGUP_NS (3 * RSCOPE_SECOND)

struct reader {
	struct sockaddr_un address;
	__u64 cookie;
	__u64 retry_ns;
	int fd;
	bool is_tracer;
};

static struct reader readers[RSCOPE_TRACE_SOCKETS + MOST_TRACERS];
static int reader_count;

void find_readers(void)
{
	const char *tracers = secure_getenv(RSCOPE_TRACERS_VARIABLE) ?: "";
	char *end;

	reader_count = 0;
	while (reader_count < MOST_TRACERS) {
		struct reader tracer = { .fd = -1, .is_tracer = true };

		tracer.address = rscope_tracer_address(strtoull(tracers, &end, 16));
		if (*end != ':')
			break;
		tracer.cookie = strtoull(end + 1, &end, 16);
		readers[reader_count++] = tracer;
		tracers = end + (*end == ',');
	}
	for (int nth = 0; nth < RSCOPE_TRACE_SOCKETS; nth++) {
		readers[reader_count] = (struct reader){ .fd = -1 };
		if (!rscope_trace_address(rscope_trace_folder(), nth,
					  &readers[reader_count].address))
			reader_count++;
	}
}

static bool send_hello(const struct reader *reader, int sheet_fd)
{
	struct rscope_trace_hello hello = { RSCOPE_TRACE_VERSION, reader->cookie };
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(sheet_fd))] = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &hello, sizeof(hello) },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

	*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(sheet_fd)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &sheet_fd, sizeof(sheet_fd));
	return sendmsg(reader->fd, &message, MSG_NOSIGNAL) == sizeof(hello);
}

/* Once a tracer has gone, anybody could take its address. */
static void hang_up(struct reader *reader, __u64 pause_ns)
{
	rscope_close_if_open(&reader->fd);
	reader->retry_ns = reader->is_tracer && pause_ns ? UINT64_MAX
							 : rscope_clock(CLOCK_MONOTONIC) + pause_ns;
}

static void offer_to(struct reader *reader, int sheet_fd)
{
	if (reader->fd >= 0 && poll(&(struct pollfd){ reader->fd, POLLIN, 0 }, 1, 0) > 0)
		hang_up(reader, AFTER_HANGUP_NS);
	if (reader->fd >= 0 || rscope_clock(CLOCK_MONOTONIC) < reader->retry_ns)
		return;
	reader->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (connect(reader->fd, (struct sockaddr *)&reader->address, sizeof(reader->address)))
		hang_up(reader, errno == ECONNREFUSED || errno == ENOENT ? RSCOPE_SECOND : 0);
	else if (!send_hello(reader, sheet_fd))
		hang_up(reader, 0);
}

void offer_sheet(int fd)
{
	for (int i = 0; i < reader_count; i++)
		offer_to(&readers[i], fd);
}

void leave_readers(void)
{
	for (int i = 0; i < reader_count; i++)
		rscope_close_if_open(&readers[i].fd);
}
