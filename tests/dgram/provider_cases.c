// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What fi_pingpong and MPI leave untried: sleeping, error completions, and the order of closing. */
#include <netinet/in.h>
#include <pthread.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <string.h>
#include <unistd.h>

#include "cases.h"

#define PATIENCE_MS 20000
#define must(call) assert_int_equal(call, 0)

/* One endpoint, which sends to itself. */
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_ep *ep;
static fi_addr_t self;

static void open_all(enum fi_ep_type type)
{
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD };
	struct fi_info *info, *hints = fi_allocinfo();
	struct sockaddr_in6 name;
	size_t size = sizeof(name);

	hints->caps = type == FI_EP_RDM ? FI_MSG | FI_TAGGED | FI_SOURCE : FI_MSG;
	hints->ep_attr->type = type;
	hints->fabric_attr->prov_name = strdup("diwarp");
	must(fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &info));
	/* Open MPI takes the first, which must not be ofi_rxd on top of ours. */
	assert_string_equal(info->fabric_attr->prov_name, "diwarp");
	assert_null(info->next);
	must(fi_fabric(info->fabric_attr, &fabric, NULL));
	must(fi_domain(fabric, info, &domain, NULL));
	must(fi_av_open(domain, &(struct fi_av_attr){ 0 }, &av, NULL));
	must(fi_cq_open(domain, &cq_attr, &cq, NULL));
	must(fi_endpoint(domain, info, &ep, NULL));
	must(fi_ep_bind(ep, &av->fid, 0));
	must(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	must(fi_enable(ep));
	must(fi_getname(&ep->fid, &name, &size));
	assert_int_equal(fi_av_insert(av, &name, 1, &self, 0, NULL), 1);
	fi_freeinfo(hints);
	fi_freeinfo(info);
}

static int close_all(void **state)
{
	return fi_close(&ep->fid) || fi_close(&cq->fid) || fi_close(&av->fid) ||
	       fi_close(&domain->fid) || fi_close(&fabric->fid);
}

static char sent[100000] = "first", got[sizeof(sent)];

static void await_both(size_t length)
{
	struct fi_cq_tagged_entry entry;
	uint64_t seen = 0;

	while (seen != (FI_SEND | FI_RECV)) {
		assert_int_equal(fi_cq_sread(cq, &entry, 1, NULL, PATIENCE_MS), 1);
		seen |= entry.flags & (FI_SEND | FI_RECV);
		if (entry.flags & FI_RECV)
			assert_true(entry.len == length && entry.op_context == got);
	}
	assert_memory_equal(got, sent, length);
}

static void a_reliable_endpoint_can_be_slept_on(void **state)
{
	open_all(FI_EP_RDM);
	must(fi_recv(ep, got, sizeof(got), NULL, FI_ADDR_UNSPEC, got));
	must(fi_send(ep, sent, sizeof(sent), NULL, self, NULL));
	await_both(sizeof(sent));
}

static struct fi_cq_err_entry next_error(void)
{
	struct fi_cq_err_entry error = { 0 };
	struct fi_cq_tagged_entry entry;

	assert_int_equal(fi_cq_sread(cq, &entry, 1, NULL, PATIENCE_MS), -FI_EAVAIL);
	assert_int_equal(fi_cq_readerr(cq, &error, 0), 1);
	return error;
}

static void truncation_cancelling_and_a_vain_peek_are_errors(void **state)
{
	struct fi_cq_err_entry error;

	open_all(FI_EP_RDM);
	must(fi_trecv(ep, got, 3, NULL, FI_ADDR_UNSPEC, 0x10, 0xf, got));
	must(fi_tinjectdata(ep, "longer", 6, 99, self, 0x15));
	error = next_error();
	assert_true(error.err == FI_ETRUNC && error.op_context == got && error.len == 3 &&
		    error.olen == 3);
	assert_true(error.tag == 0x15 && error.data == 99 && error.flags & FI_REMOTE_CQ_DATA);
	assert_memory_equal(got, "lon", 3);

	must(fi_trecv(ep, got, 3, NULL, FI_ADDR_UNSPEC, 1, 0, got));
	must(fi_cancel(&ep->fid, got));
	assert_int_equal(next_error().err, FI_ECANCELED);
	assert_int_equal(fi_cancel(&ep->fid, got), -FI_ENOENT);

	must(fi_trecvmsg(ep, &(struct fi_msg_tagged){ .addr = FI_ADDR_UNSPEC }, FI_PEEK));
	assert_int_equal(next_error().err, FI_ENOMSG);
}

static void a_large_message_moves_while_nobody_polls(void **state)
{
	struct fi_cq_tagged_entry entries[2];
	fi_addr_t sources[2];

	open_all(FI_EP_RDM);
	sent[sizeof(sent) - 1] = 'z';
	must(fi_recv(ep, got, sizeof(got), NULL, FI_ADDR_UNSPEC, got));
	must(fi_send(ep, sent, sizeof(sent), NULL, self, NULL));
	for (int ms = 0;
	     ms < PATIENCE_MS && __atomic_load_n(&got[sizeof(got) - 1], __ATOMIC_RELAXED) != 'z';
	     ms++)
		usleep(1000);
	assert_int_equal(got[sizeof(got) - 1], 'z');
	assert_true(fi_cq_readfrom(cq, entries, 2, sources) > 0 && sources[0] == self);
}

static void *send_later(void *unused)
{
	usleep(20000);
	fi_sendmsg(ep, &(struct fi_msg){ &(struct iovec){ sent, 4096 }, NULL, 1, self, NULL, 0 },
		   FI_MORE);
	return NULL;
}

static void a_send_wakes_another_thread(void **state)
{
	pthread_t thread;

	open_all(FI_EP_DGRAM);
	must(fi_recv(ep, got, sizeof(got), NULL, FI_ADDR_UNSPEC, got));
	must(pthread_create(&thread, NULL, send_later, NULL));
	await_both(4096);
	must(pthread_join(thread, NULL));
}

static void a_wait_ends_at_its_timeout_or_a_signal(void **state)
{
	struct fi_cq_tagged_entry entry;

	open_all(FI_EP_DGRAM);
	assert_int_equal(fi_cq_sread(cq, &entry, 1, NULL, 5), -FI_EAGAIN);
	must(fi_cq_signal(cq));
	assert_int_equal(fi_cq_sread(cq, &entry, 1, NULL, -1), -FI_EAGAIN);
}

static void misuse_is_refused(void **state)
{
	open_all(FI_EP_DGRAM);
	assert_int_equal(fi_close(&cq->fid), -FI_EBUSY);
	assert_int_equal(fi_close(&av->fid), -FI_EBUSY);
	assert_int_equal(fi_close(&domain->fid), -FI_EBUSY);
	assert_int_equal(fi_inject(ep, sent, 1, self), -FI_ENOSYS);
	assert_int_equal(fi_send(ep, sent, 1, NULL, self + 1, NULL), -FI_EINVAL);
	assert_int_equal(fi_send(ep, sent, (1 << 20) + 1, NULL, self, NULL), -FI_EMSGSIZE);
	must(fi_av_remove(av, &self, 1, 0));
	assert_int_equal(fi_send(ep, sent, 1, NULL, self, NULL), -FI_EINVAL);
}

int provider_cases(void)
{
	const struct CMUnitTest cases[] = {
		cmocka_unit_test_teardown(a_reliable_endpoint_can_be_slept_on, close_all),
		cmocka_unit_test_teardown(truncation_cancelling_and_a_vain_peek_are_errors,
					  close_all),
		cmocka_unit_test_teardown(a_large_message_moves_while_nobody_polls, close_all),
		cmocka_unit_test_teardown(a_send_wakes_another_thread, close_all),
		cmocka_unit_test_teardown(a_wait_ends_at_its_timeout_or_a_signal, close_all),
		cmocka_unit_test_teardown(misuse_is_refused, close_all),
	};

	return cmocka_run_group_tests(cases, NULL, NULL);
}
