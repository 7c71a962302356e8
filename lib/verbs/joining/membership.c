// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A member's end of joining over the RDMA CM. */
#include <stdlib.h>
#include <string.h>

#include "util/clock.h"
#include "verbs/joining/events.h"
#include "verbs/last_error.h"
#include "verbs/multicast/blobs.h"

#define RESOLVING_MS 2000
#define PAUSE_NS (200 * RSCOPE_MS)
#define REJECTED_BY_CONSUMER 28

struct rscope_group_membership {
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;
};

static int fail_call(const char *what)
{
	int err = errno;

	return rscope_refuse(
		err,
		"cannot %s: %s; check the sender's address, and that an RDMA device has a route to it",
		what, strerror(err));
}

/* EAGAIN if the sender may yet come. */
static int expect(struct rscope_group_membership *self, enum rdma_cm_event_type type,
		  uint64_t deadline_ns, struct rscope_cm_event *event)
{
	char *words = (char *)event->data;

	if (!rscope_next_cm_event(self->channel, deadline_ns, event))
		return rscope_refuse(
			ETIMEDOUT,
			"the sender has not answered; it waits for its other members, or for a place to come free");
	if (event->type == type)
		return 0;
	if (event->type == RDMA_CM_EVENT_REJECTED && event->status == REJECTED_BY_CONSUMER &&
	    *words) {
		for (char *each = words; *each; each++)
			*each = *each < ' ' || *each > '~' ? '?' : *each;
		return rscope_refuse(ECONNREFUSED, "the sender refuses this member: %s", words);
	}
	return rscope_refuse(
		EAGAIN,
		"no sender listens at that address and port (%s, status %d); start it, or check them",
		rdma_event_str(event->type), event->status);
}

static int ask_to_join(struct rscope_group_membership *self, struct rdma_conn_param *request,
		       const struct sockaddr *sender, uint64_t deadline_ns,
		       struct rscope_cm_event *event)
{
	int err;

	if (self->id)
		rdma_destroy_id(self->id);
	self->id = NULL;
	if (rdma_create_id(self->channel, &self->id, NULL, RDMA_PS_TCP) ||
	    rdma_resolve_addr(self->id, NULL, (struct sockaddr *)sender, RESOLVING_MS))
		return fail_call("resolve the sender's address");
	err = expect(self, RDMA_CM_EVENT_ADDR_RESOLVED, deadline_ns, event);
	if (!err && rdma_resolve_route(self->id, RESOLVING_MS))
		return fail_call("resolve a route to the sender");
	err = err ?: expect(self, RDMA_CM_EVENT_ROUTE_RESOLVED, deadline_ns, event);
	if (!err && rdma_connect(self->id, request))
		return fail_call("connect to the sender");
	return err ?: expect(self, RDMA_CM_EVENT_CONNECT_RESPONSE, deadline_ns, event);
}

static int get_invitation(struct rscope_group_membership *self, const struct ibv_qp *qp,
			  const struct rscope_member_description *description,
			  const struct sockaddr *sender, uint64_t deadline_ns,
			  struct rscope_invitation *invitation)
{
	struct rscope_application application = rscope_application_of(description);
	struct rdma_conn_param request = { .private_data = &application,
					   .private_data_len = sizeof(application),
					   .qp_num = qp->qp_num };
	struct timespec pause = rscope_timespec(PAUSE_NS);
	struct rscope_cm_event event;
	int err;

	while ((err = ask_to_join(self, &request, sender, deadline_ns, &event)) == EAGAIN) {
		if (rscope_clock(CLOCK_MONOTONIC) + 2 * PAUSE_NS >= deadline_ns)
			return ETIMEDOUT;
		nanosleep(&pause, NULL);
	}
	if (!err)
		memcpy(invitation, event.data, sizeof(*invitation));
	return err;
}

struct rscope_group_membership *
rscope_join_group_at(struct ibv_qp *qp, const struct rscope_member_attr *attr,
		     const struct rscope_member_description *description,
		     const struct sockaddr *sender, int timeout_ms)
{
	struct rscope_group_membership *self = calloc(1, sizeof(*self));
	struct rscope_invitation invitation;
	int err;

	if (!self) {
		rscope_lack("a membership");
		return NULL;
	}
	self->channel = rscope_open_cm();
	err = self->channel ? get_invitation(self, qp, description, sender,
					     rscope_deadline_after(timeout_ms), &invitation)
			    : errno;
	err = err ?: rscope_join_group(qp, attr, &invitation);
	if (!err && rdma_establish(self->id))
		err = fail_call("tell the sender that the member has joined");
	if (!err)
		return self;
	rscope_close_membership(self);
	errno = err;
	return NULL;
}

int rscope_membership_fd(const struct rscope_group_membership *membership)
{
	return membership->channel->fd;
}

void rscope_close_membership(struct rscope_group_membership *membership)
{
	if (membership->id)
		rdma_destroy_id(membership->id);
	if (membership->channel)
		rdma_destroy_event_channel(membership->channel);
	free(membership);
}
