// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A group as one QP, whose peer is a replicator. The agent tells of it through a shared page. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/clock.h"
#include "verbs/agent.h"
#include "verbs/last_error.h"
#include "verbs/multicast/group.h"

#define FORMING_MS 6000 /* the agent gives up sooner, and has the better cause */
#define STALE_MS 600	/* how long the page may take to show whose fault a failure was */
#define NAP_NS (2 * RSCOPE_MS)

struct replicated {
	struct rscope_session *session; /* once the agent has accepted the group */
	struct rscope_registration registration;
	struct rscope_group_page *page;
	bool awaited_blame;
};

static __u32 stage_of(const struct replicated *self)
{
	return __atomic_load_n(&self->page->stage, __ATOMIC_ACQUIRE);
}

static __u32 standing_of(const struct replicated *self, __u32 index)
{
	return __atomic_load_n(&self->page->members[index].standing, __ATOMIC_ACQUIRE);
}

/* An agent sets the time before it hangs up, and the next clears it before it accepts. */
static bool is_kept(const struct replicated *self)
{
	return rscope_session_holds(self->session, &self->registration) ||
	       rscope_clock(CLOCK_MONOTONIC) < rscope_load(&self->page->relieved_until_ns) ||
	       rscope_session_holds(self->session, &self->registration);
}

static int check_alive(const struct replicated *self)
{
	if (stage_of(self) >= RSCOPE_GROUP_BROKEN)
		return rscope_refuse(ECONNABORTED, "the group is broken: %.255s",
				     self->page->cause);
	if (!is_kept(self))
		return rscope_refuse(EPIPE, "the agent has gone, and the group with it; start "
					    "'rdmascope agent --control', and make a new group");
	return 0;
}

/* Returns false, at once, if @timeout_ms have passed since @since_ns. */
static bool nap(uint64_t since_ns, int timeout_ms)
{
	struct timespec pause = rscope_timespec(NAP_NS);

	if (timeout_ms >= 0 && rscope_clock(CLOCK_MONOTONIC) - since_ns >= timeout_ms * RSCOPE_MS)
		return false;
	nanosleep(&pause, NULL);
	return true;
}

static int await_stage(const struct replicated *self, enum rscope_group_stage stage, int timeout_ms)
{
	uint64_t since_ns = rscope_clock(CLOCK_MONOTONIC);

	do {
		/* Read first, since a broken group is past every stage. */
		bool reached = stage_of(self) >= stage;
		int err = check_alive(self);

		if (err || reached)
			return err;
	} while (nap(since_ns, timeout_ms));
	return rscope_refuse(ETIMEDOUT, "the group is not ready after %d ms: %.255s", timeout_ms,
			     *self->page->cause ? self->page->cause
						: "the agent has not said why; check its log");
}

static int ask_agent(struct rscope_multicast_group *group, struct rscope_session *session)
{
	struct replicated *self = group->state;
	struct rscope_registration *registration = &self->registration;
	struct rscope_enrolment *enrolment = &registration->request.enrolment;
	int err;

	registration->request.kind = RSCOPE_CREATE_GROUP;
	snprintf(enrolment->device, sizeof(enrolment->device), "%s",
		 ibv_get_device_name(group->qp->context->device));
	enrolment->port = group->port.number;
	enrolment->gid_index = group->port.gid_index;
	enrolment->qpn = group->qp->qp_num;

	self->page =
		rscope_make_shared("rdmascope-group", sizeof(*self->page), &registration->passed);
	if (self->page) {
		self->page->plan = group->plan;
		err = rscope_session_register_now(session, registration);
	} else {
		err = errno;
	}
	if (!err)
		self->session = session;
	return err;
}

static int open_group(struct rscope_multicast_group *group, const struct rscope_group_attr *attr,
		      __u32 *peer_qpns)
{
	struct replicated *self = group->state;
	struct rscope_endpoint replicator;
	int err;

	self->registration.passed = -1;
	if (!attr->agent)
		return rscope_refuse(EOPNOTSUPP, "replicating takes an agent; give the group one "
						 "from rscope_open_agent()");
	if (!attr->address && !attr->replicator)
		return rscope_refuse(
			EDESTADDRREQ,
			"the group has neither an address nor a replicator; give it an "
			"unused address on its network, or name a replicator in the path");
	err = rscope_check_not_inherited(attr->agent);
	err = err ?: rscope_make_sender(group, attr, 0, &group->qp);
	err = err ?: ask_agent(group, attr->agent->session);
	err = err ?: await_stage(self, RSCOPE_GROUP_ROUTED, FORMING_MS);
	if (err)
		return err;
	for (__u32 i = 0; i < group->plan.member_count; i++)
		peer_qpns[i] = self->page->members[i].peer_qpn;
	group->rkey = self->page->rkey;
	replicator = (struct rscope_endpoint){ self->page->address, self->page->qpn };
	return rscope_connect_sender(group, group->qp, &replicator, group->plan.psn);
}

static void close_group(struct rscope_multicast_group *group)
{
	struct rscope_request deletion = { .kind = RSCOPE_DELETE_GROUP };
	struct replicated *self = group->state;

	if (self->session) {
		deletion.index = self->page->id;
		rscope_session_unregister(self->session, &self->registration, &deletion);
	}
	if (group->qp)
		ibv_destroy_qp(group->qp);
	if (self->page)
		munmap(self->page, sizeof(*self->page));
	if (self->registration.passed >= 0)
		close(self->registration.passed);
}

static int start(struct rscope_multicast_group *group, int timeout_ms)
{
	return await_stage(group->state, RSCOPE_GROUP_OPEN, timeout_ms);
}

static int post(struct rscope_multicast_group *group, struct ibv_send_wr *batch, __u32 count,
		__u32 *taken)
{
	for (__u32 i = 0; i < count; i++)
		batch[i].wr.rdma.rkey = group->rkey;
	*taken = count;
	return rscope_post_batch(group->qp, batch, taken);
}

/* An eviction explains no failure, since the group went on. */
static bool anyone_is_blamed(const struct rscope_multicast_group *group)
{
	for (__u32 i = 0; i < group->plan.member_count; i++) {
		__u32 standing = standing_of(group->state, i);

		if (standing == RSCOPE_NOT_ANSWERING || standing == RSCOPE_IN_ERROR)
			return true;
	}
	return false;
}

static void await_blame(struct rscope_multicast_group *group)
{
	uint64_t since_ns = rscope_clock(CLOCK_MONOTONIC);
	struct replicated *self = group->state;
	struct ibv_qp_init_attr created;
	struct ibv_qp_attr now;

	if (self->awaited_blame || ibv_query_qp(group->qp, &now, IBV_QP_STATE, &created) ||
	    now.qp_state != IBV_QPS_ERR)
		return;
	while (!anyone_is_blamed(group) && !check_alive(self) && nap(since_ns, STALE_MS))
		;
	self->awaited_blame = true;
}

static int query(struct rscope_multicast_group *group, __u32 index,
		 struct rscope_member_status *status)
{
	static const enum rscope_member_state states[RSCOPE_STANDINGS] = {
		[RSCOPE_ANSWERING] = RSCOPE_MEMBER_ANSWERING,
		[RSCOPE_NOT_ANSWERING] = RSCOPE_MEMBER_SILENT,
		[RSCOPE_IN_ERROR] = RSCOPE_MEMBER_FAILED,
		[RSCOPE_EVICTED] = RSCOPE_MEMBER_EVICTED,
	};
	const struct replicated *self = group->state;
	__u32 standing;

	await_blame(group);
	standing = standing_of(self, index);
	status->state = standing < RSCOPE_STANDINGS ? states[standing] : RSCOPE_MEMBER_FAILED;
	status->messages = __atomic_load_n(&self->page->members[index].messages, __ATOMIC_RELAXED);
	return check_alive(self);
}

static int ask_about(struct rscope_multicast_group *group, enum rscope_request_kind kind,
		     __u32 index)
{
	struct replicated *self = group->state;
	struct rscope_request request = { .kind = kind, .room = { 0 } };
	int err = check_alive(self);

	request.member =
		(struct rscope_member_request){ self->page->id, index, group->plan.members[index] };
	if (!err && !rscope_session_holds(self->session, &self->registration))
		return rscope_refuse(EAGAIN, "the agent is restarting; try again");
	return err ?: rscope_session_ask(self->session, &request);
}

static int invite_again(struct rscope_multicast_group *group, __u32 index, __u32 *peer_qpn)
{
	const struct replicated *self = group->state;
	int err = ask_about(group, RSCOPE_INVITE_AGAIN, index);

	*peer_qpn = self->page->members[index].peer_qpn;
	return err;
}

static int readmit(struct rscope_multicast_group *group, __u32 index, uint64_t *first_message)
{
	uint64_t since_ns = rscope_clock(CLOCK_MONOTONIC);
	const struct replicated *self = group->state;
	int err = ask_about(group, RSCOPE_READMIT, index);

	while (!err) {
		switch (__atomic_load_n(&self->page->readmission, __ATOMIC_ACQUIRE)) {
		case RSCOPE_READMITTED:
			*first_message = rscope_load(&self->page->members[index].messages);
			return 0;
		case RSCOPE_NOT_BETWEEN_MESSAGES:
			return rscope_refuse(
				EAGAIN,
				"the replicator does not know that the group is between messages; send one more, wait for all to complete, and try again");
		case RSCOPE_NOT_READMITTED:
			return rscope_refuse(EHOSTUNREACH, "member %u was not readmitted: %.255s",
					     index, self->page->refusal);
		default:
			err = nap(since_ns, FORMING_MS)
				      ? check_alive(self)
				      : rscope_refuse(
						ETIMEDOUT,
						"the agent has not readmitted member %u; check its log",
						index);
		}
	}
	return err;
}

const struct rscope_group_ops rscope_replicated_ops = {
	.method = RSCOPE_MULTICAST_REPLICATE,
	.state_size = sizeof(struct replicated),
	.open = open_group,
	.close = close_group,
	.post = post,
	.query = query,
	.invite_again = invite_again,
	.readmit = readmit,
	.start = start,
};
