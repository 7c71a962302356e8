// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The reader of traced processes' sheets, against senders that lie, flood or say nothing. */
#include <fcntl.h>
#include <ftw.h>
#include <infiniband/verbs.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "host/work/traces.h"
#include "proto/trace.h"
#include "rig.h"

#define SEALED (F_SEAL_SHRINK | F_SEAL_GROW)

static char folder[32];
static struct rscope_traces *traces;
static struct rscope_snapshot snapshot;
static struct rscope_host *const host = &snapshot.host;

struct sender {
	int connection;
	struct rscope_sheet *sheet;
};

static int setup(void **state)
{
	strcpy(folder, "/tmp/rdmascope-XXXXXX");
	setenv(RSCOPE_TRACE_FOLDER_VARIABLE, mkdtemp(folder), 1);
	traces = rscope_traces_open_for_host();
	snapshot = (struct rscope_snapshot){ .now_ns = 100 * RSCOPE_SECOND };
	return !traces;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

static int teardown(void **state)
{
	rscope_traces_close(traces);
	rscope_snapshot_free(&snapshot);
	return nftw(folder, remove_entry, 2, FTW_DEPTH);
}

static int dial(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	struct sockaddr_un address;

	rscope_trace_address(folder, 0, &address);
	assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	return fd;
}

static struct sender offer(struct rscope_trace_hello hello, size_t bytes, int seals)
{
	int fd = memfd_create("sheet", MFD_ALLOW_SEALING);
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &hello, sizeof(hello) },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct sender sender = { dial(), NULL };

	assert_int_equal(ftruncate(fd, (off_t)bytes), 0);
	fcntl(fd, F_ADD_SEALS, seals);
	sender.sheet = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	*CMSG_FIRSTHDR(&message) = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof(fd));
	assert_int_equal(sendmsg(sender.connection, &message, 0), sizeof(hello));
	close(fd);
	sender.sheet->head.used = 1;
	sender.sheet->qps[0].story = (struct rscope_traced_story){
		.life = 1, .place = { .device = "rxe0", .qpn = 17 }, .type = IBV_QPT_RC
	};
	return sender;
}

static const struct rscope_trace_hello good_hello = { .version = RSCOPE_TRACE_VERSION };

static struct sender honest_sender(void)
{
	return offer(good_hello, sizeof(struct rscope_sheet), SEALED);
}

/* @listed is what the kernel says, or NULL. */
static size_t refresh(const struct rscope_local_qp *listed)
{
	host->qps.count = host->failed_verbs.count = host->failed_connects.count = 0;
	if (listed)
		*rscope_list_add(&host->qps) = *listed;
	snapshot.now_ns += RSCOPE_SECOND;
	assert_int_equal(rscope_traces_refresh(traces, &snapshot), 0);
	return host->qps.count;
}

static void only_a_sealed_sheet_of_the_right_size_and_version_is_read(void **state)
{
	const size_t bytes = sizeof(struct rscope_sheet);
	const struct sender refused[] = {
		offer(good_hello, bytes, 0),
		offer(good_hello, bytes, F_SEAL_GROW),
		offer(good_hello, bytes / 2, SEALED),
		offer(good_hello, bytes * 2, SEALED),
		offer((struct rscope_trace_hello){ RSCOPE_TRACE_VERSION, 5 }, bytes, SEALED),
		offer((struct rscope_trace_hello){ RSCOPE_TRACE_VERSION + 1, 0 }, bytes, SEALED),
	};

	dial();
	assert_int_equal(refresh(NULL), 0);
	assert_non_null(strstr(host->work_missing, "another version"));
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(refused); i++)
		assert_int_equal(recv(refused[i].connection, folder, 1, MSG_DONTWAIT), 0);
	honest_sender();
	assert_int_equal(refresh(NULL), 1);
	assert_int_equal(host->qps.items[0].owner.pid, getpid());
}

static void nobody_speaks_for_a_qp_that_is_anothers(void **state)
{
	struct rscope_local_qp listed = { .device = "rxe0", .qpn = 17, .listed = true };
	const struct rscope_owner others[] = { { .pid = 1 }, { .command = "nvme_rdma" } };
	struct sender liar = honest_sender();

	liar.sheet->qps[0].error.ns = 1;
	for (size_t i = 0; i < 4 * RSCOPE_ARRAY_SIZE(others); i++) {
		listed.owner = others[i / 4];
		listed.gone_ns = i & 2 ? snapshot.now_ns : 0;
		liar.sheet->qps[0].story.gone_ns = i % 2 ? snapshot.now_ns : 0;
		refresh(&listed);
		assert_memory_equal(&host->qps.items[0], &listed, sizeof(listed));
	}
	listed.owner.pid = getpid();
	assert_int_equal(refresh(&listed), 1);
	assert_int_equal(host->qps.items[0].work.error.ns, 1);
}

static void counts_never_fall_and_an_edit_is_never_seen_half_done(void **state)
{
	struct rscope_traced_qp *slot = &honest_sender().sheet->qps[0];

	slot->receives = 50;
	refresh(NULL);
	slot->receives = 80;
	refresh(NULL);
	assert_true(host->qps.items[0].work.operations_per_second == 30);
	slot->receives = 1;
	refresh(NULL);
	assert_int_equal(host->qps.items[0].work.counts.receives, 80);
	slot->edits = 1;
	slot->story.place.qpn = 18;
	refresh(NULL);
	assert_int_equal(host->qps.items[0].qpn, 17);
}

static void what_has_gone_is_kept_longer_if_it_was_troubled(void **state)
{
	struct sender sound = honest_sender(), troubled = honest_sender();

	troubled.sheet->qps[0].error.ns = 1;
	close(sound.connection);
	close(troubled.connection);
	assert_int_equal(refresh(NULL), 2);
	assert_int_equal(host->qps.items[0].gone_ns, snapshot.now_ns);
	snapshot.now_ns += RSCOPE_GONE_QP_NS;
	assert_int_equal(refresh(NULL), 1);
	snapshot.now_ns += 900 * RSCOPE_SECOND;
	assert_int_equal(refresh(NULL), 0);
}

static void a_user_has_a_quota_of_slots_and_of_failures(void **state)
{
	for (int nth = 0; nth < 3; nth++) {
		struct rscope_sheet_head *head = &honest_sender().sheet->head;

		head->used = UINT32_MAX;
		for (int i = 0; i < RSCOPE_SHEET_FAILURES; i++)
			head->failures[i] = (struct rscope_traced_failure){
				.error = nth * 100 + i, .count = 1, .last_ns = snapshot.now_ns
			};
	}
	assert_int_equal(refresh(NULL), 1);
	assert_int_equal(host->failed_verbs.count, RSCOPE_KEPT_FAILURES / 4);
	assert_non_null(strstr(host->work_missing, "beyond the limit"));
}

static void a_user_has_a_quota_of_connections(void **state)
{
	struct rlimit files;
	int fds[51];

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = 600;
	setrlimit(RLIMIT_NOFILE, &files);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(fds); i++)
		fds[i] = dial();
	rscope_traces_greet(traces);
	assert_int_equal(recv(fds[49], folder, 1, MSG_DONTWAIT), -1);
	assert_int_equal(recv(fds[50], folder, 1, MSG_DONTWAIT), 0);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(fds); i++)
		close(fds[i]);
}

static void latencies_fall_in_their_buckets(void **state)
{
	assert_int_equal(rscope_latency_bucket(0), 0);
	assert_int_equal(rscope_latency_bucket(UINT64_MAX), RSCOPE_LATENCY_BUCKETS - 1);
	for (unsigned int bucket = 1; bucket < RSCOPE_LATENCY_BUCKETS; bucket++) {
		assert_int_equal(rscope_latency_bucket(rscope_latency_bucket_start(bucket)),
				 bucket);
		assert_int_equal(rscope_latency_bucket(rscope_latency_bucket_start(bucket) - 1),
				 bucket - 1);
	}
}

#define WITH_READER(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_READER(only_a_sealed_sheet_of_the_right_size_and_version_is_read),
		WITH_READER(nobody_speaks_for_a_qp_that_is_anothers),
		WITH_READER(counts_never_fall_and_an_edit_is_never_seen_half_done),
		WITH_READER(what_has_gone_is_kept_longer_if_it_was_troubled),
		WITH_READER(a_user_has_a_quota_of_slots_and_of_failures),
		WITH_READER(a_user_has_a_quota_of_connections),
		cmocka_unit_test(latencies_fall_in_their_buckets),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
