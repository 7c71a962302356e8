// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The sender's end of joining over the RDMA CM. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "verbs/joining/events.h"
#include "verbs/last_error.h"
#include "verbs/multicast/group.h"

#define MAX_APPLICANTS (2 * RSCOPE_MAX_MEMBERS)

/* For a member to answer its invitation, with time for the CM to send that again. */
#define JOINING_MS 20000

enum progress {
	ABSENT,
	WAITING,
	INVITED,
	JOINED,
	ADMITTED,
};

struct applicant {
	enum progress progress;
	struct rdma_cm_id *id;
	struct rscope_member_description description;
	struct rscope_endpoint end;
	uint32_t index; /* in the group, once it is invited */
};

struct rscope_group_listener {
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;
	struct applicant applicants[MAX_APPLICANTS];
};

#define for_each_applicant(listener)                          \
	for (struct applicant *each = (listener)->applicants; \
	     each < (listener)->applicants + MAX_APPLICANTS; each++)

static struct applicant *first_that_is(struct rscope_group_listener *listener,
				       enum progress progress)
{
	for_each_applicant(listener)
		if (each->progress == progress)
			return each;
	return NULL;
}

static uint32_t count_of(struct rscope_group_listener *listener, enum progress progress)
{
	uint32_t count = 0;

	for_each_applicant(listener)
		count += each->progress == progress;
	return count;
}

/* The kernel rejects or disconnects it. */
static void drop(struct applicant *applicant)
{
	if (applicant->id)
		rdma_destroy_id(applicant->id);
	*applicant = (struct applicant){ ABSENT };
}

static void reject(struct applicant *applicant, const char *cause)
{
	char words[RSCOPE_REJECTION_BYTES] = "";

	snprintf(words, sizeof(words), "%s", cause);
	rdma_reject(applicant->id, words, sizeof(words));
	drop(applicant);
}

static void take_request(struct rscope_group_listener *listener,
			 const struct rscope_cm_event *event)
{
	struct applicant newcomer = { WAITING, event->id,
				      .description =
					      rscope_description_of((const void *)event->data) },
			 *place;
	struct rscope_member member;

	if (rscope_decode_member(&newcomer.description, &member)) {
		reject(&newcomer,
		       "this is a group's listener; use rscope_join_group_at(), of the sender's release");
		return;
	}
	newcomer.end = member.end;
	/* The kernel does not say when one that waits gives up, and it may be asking again. */
	for_each_applicant(listener)
		if (each->progress == WAITING && rscope_same_endpoint(&each->end, &member.end))
			drop(each);
	place = first_that_is(listener, ABSENT);
	if (place)
		*place = newcomer;
	else
		reject(&newcomer, "too many are waiting for a place; try again later");
}

static bool take_event(struct rscope_group_listener *listener, uint64_t deadline_ns)
{
	struct rscope_cm_event event;

	if (!rscope_next_cm_event(listener->channel, deadline_ns, &event))
		return false;
	if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		take_request(listener, &event);
		return true;
	}
	for_each_applicant(listener) {
		if (each->id != event.id)
			continue;
		if (event.type == RDMA_CM_EVENT_ESTABLISHED)
			each->progress = JOINED;
		else
			drop(each);
	}
	return true;
}

static void send_invitation(struct applicant *applicant, uint32_t index,
			    const struct rscope_invitation *invitation)
{
	struct rdma_conn_param reply = { .private_data = invitation,
					 .private_data_len = sizeof(*invitation) };
	struct rscope_admission admission;

	rscope_decode_admission(invitation, &admission);
	reply.qp_num = admission.sender.qpn;
	applicant->index = index;
	applicant->progress = INVITED;
	if (rdma_accept(applicant->id, &reply))
		drop(applicant);
}

static int await_joining(struct rscope_group_listener *listener, uint32_t count)
{
	uint64_t deadline_ns = rscope_deadline_after(JOINING_MS);

	while (count_of(listener, INVITED) && take_event(listener, deadline_ns))
		;
	if (count_of(listener, JOINED) == count)
		return 0;
	return rscope_refuse(
		ECONNRESET,
		"a member left after it had asked to join; see its own error, and try again");
}

/* Returns @err. */
static int settle(struct rscope_group_listener *listener, int err)
{
	for_each_applicant(listener) {
		if (each->progress == JOINED && !err)
			each->progress = ADMITTED;
		else if (each->progress == JOINED || each->progress == INVITED)
			drop(each);
	}
	errno = err;
	return err;
}

struct rscope_group_listener *rscope_listen_for_members(const struct sockaddr *address)
{
	struct rscope_group_listener *listener = calloc(1, sizeof(*listener));
	int err;

	if (!listener) {
		rscope_lack("a listener");
		return NULL;
	}
	listener->channel = rscope_open_cm();
	if (listener->channel &&
	    !rdma_create_id(listener->channel, &listener->id, NULL, RDMA_PS_TCP) &&
	    !rdma_bind_addr(listener->id, (struct sockaddr *)address) &&
	    !rdma_listen(listener->id, MAX_APPLICANTS))
		return listener;
	err = errno;
	if (listener->channel)
		rscope_refuse(
			err,
			"cannot listen for members: %s; give an address of an RDMA device, and a free port",
			strerror(err));
	rscope_close_group_listener(listener);
	errno = err;
	return NULL;
}

void rscope_close_group_listener(struct rscope_group_listener *listener)
{
	for_each_applicant(listener)
		drop(each);
	if (listener->id)
		rdma_destroy_id(listener->id);
	if (listener->channel)
		rdma_destroy_event_channel(listener->channel);
	free(listener);
}

int rscope_group_listener_fd(const struct rscope_group_listener *listener)
{
	return listener->channel->fd;
}

static int await_applicants(struct rscope_group_listener *listener,
			    const struct rscope_group_attr *attr, int timeout_ms)
{
	uint64_t deadline_ns = rscope_deadline_after(timeout_ms);

	if (!attr->member_count || attr->member_count > RSCOPE_MAX_MEMBERS || attr->via)
		return rscope_refuse(
			EINVAL,
			"a group that is gathered has 1 to %d members, and no 'via', since they come in any order",
			RSCOPE_MAX_MEMBERS);
	while (count_of(listener, WAITING) < attr->member_count)
		if (!take_event(listener, deadline_ns))
			return rscope_refuse(
				ETIMEDOUT,
				"%u of %u members have asked to join; start the others, and call it again",
				count_of(listener, WAITING), attr->member_count);
	return 0;
}

struct rscope_multicast_group *rscope_gather_group(struct rscope_group_listener *listener,
						   const struct rscope_group_attr *attr,
						   int timeout_ms)
{
	struct rscope_member_description descriptions[RSCOPE_MAX_MEMBERS];
	struct rscope_invitation invitations[RSCOPE_MAX_MEMBERS];
	struct applicant *chosen[RSCOPE_MAX_MEMBERS];
	struct rscope_group_attr gathered = *attr;
	struct rscope_multicast_group *group;
	uint32_t count = 0;
	int err;

	if (await_applicants(listener, attr, timeout_ms))
		return NULL;
	for_each_applicant(listener) {
		if (each->progress == WAITING && count < attr->member_count) {
			descriptions[count] = each->description;
			chosen[count++] = each;
		}
	}
	gathered.members = descriptions;
	group = rscope_create_group(&gathered, invitations);
	if (!group)
		return NULL;
	for (uint32_t i = 0; i < count; i++)
		send_invitation(chosen[i], i, &invitations[i]);
	err = settle(listener,
		     await_joining(listener, count) ?: rscope_start_group(group, JOINING_MS));
	if (!err)
		return group;
	rscope_destroy_group(group);
	errno = err;
	return NULL;
}

static int find_place(struct rscope_multicast_group *group, uint32_t *index)
{
	struct rscope_member_status status;

	for (*index = 0; *index < group->plan.member_count; ++*index) {
		int err = rscope_query_member(group, *index, &status);

		if (err || status.state == RSCOPE_MEMBER_EVICTED)
			return err;
	}
	return rscope_refuse(
		EAGAIN, "no member has been evicted, so no place is free; try again after a send");
}

static int invite_next(struct rscope_group_listener *listener, struct rscope_multicast_group *group)
{
	struct applicant *applicant = first_that_is(listener, WAITING);
	struct rscope_invitation invitation;
	uint32_t index;
	int err;

	if (!applicant)
		return rscope_refuse(
			EAGAIN, "nobody has asked to join; wait for the listener's descriptor");
	err = find_place(group, &index);
	if (err)
		return err;
	err = rscope_invite_again(group, index, &applicant->description, &invitation);
	if (err == EINVAL) {
		reject(applicant, rscope_last_error());
		return 0;
	}
	if (err)
		return err;
	/* If the last in that place was only cut off, this tells it. */
	for_each_applicant(listener)
		if (each->progress == ADMITTED && each->index == index)
			drop(each);
	send_invitation(applicant, index, &invitation);
	return 0;
}

int rscope_admit_member(struct rscope_group_listener *listener,
			struct rscope_multicast_group *group, uint32_t *index,
			uint64_t *first_message)
{
	struct applicant *joined;
	int err;

	while (take_event(listener, 0))
		;
	joined = first_that_is(listener, JOINED);
	if (!joined) {
		/* One that has given up meanwhile is dropped at once, and brings no event. */
		for (err = 0; !err && !count_of(listener, INVITED);)
			err = invite_next(listener, group);
		return err
			       ?: rscope_refuse(
					  EAGAIN,
					  "a member has been invited; wait for the listener's descriptor");
	}
	*index = joined->index;
	err = rscope_readmit_member(group, *index, first_message);
	return err == EAGAIN ? err : settle(listener, err);
}
