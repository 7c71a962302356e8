// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sends and receives on FI_EP_RDM, and how each ends. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "dgram/provider/provider.h"

#define SEND_FLAGS                                                                   \
	(FI_COMPLETION | FI_MORE | FI_INJECT | FI_REMOTE_CQ_DATA | DIWARP_PROMISES | \
	 DIWARP_UNREPORTED)
#define RECEIVE_FLAGS (FI_COMPLETION | FI_MORE | FI_PEEK | FI_CLAIM | FI_DISCARD)

static struct diwarp_ep *ep_of(struct rdm_owner *owner)
{
	return (void *)((char *)owner - offsetof(struct diwarp_ep, owner));
}

static void sent(struct rdm_owner *owner, void *cookie, int error)
{
	diwarp_complete(ep_of(owner), cookie, error);
}

static void describe(const struct diwarp_ep *ep, struct diwarp_operation *operation,
		     const struct rdm_envelope *envelope, const union rscope_dgram_address *source)
{
	operation->entry.len = envelope->length;
	operation->entry.tag = envelope->tag;
	operation->entry.data = envelope->data;
	operation->entry.flags |=
		envelope->flags & RSCOPE_RELIABLE_HAS_DATA ? FI_REMOTE_CQ_DATA : 0;
	if (ep->caps & FI_SOURCE)
		operation->source = diwarp_av_index(ep->av, source);
}

static void received(struct rdm_owner *owner, struct rdm_receive *receive,
		     const struct rdm_envelope *envelope, const union rscope_dgram_address *source,
		     int error)
{
	struct diwarp_operation *operation = (void *)receive;

	describe(ep_of(owner), operation, envelope, source);
	if (error) {
		operation->entry.len = 0;
	} else if (!operation->discards && envelope->length > receive->room) {
		operation->entry.len = receive->room;
		operation->excess_bytes = envelope->length - receive->room;
		error = FI_ETRUNC;
	}
	diwarp_complete(ep_of(owner), operation, error);
}

/* libfabric's log is off by default, and MPI makes of the completion no more than "internal error".
 */
static void lost_peer(struct rdm_owner *owner, const union rscope_dgram_address *peer, int error,
		      bool stranded)
{
	struct diwarp_ep *ep = ep_of(owner);
	struct diwarp_operation *operation;
	char name[FI_NAME_MAX * 2];

	if (!stranded && error != ETIMEDOUT)
		return;
	fi_av_straddr(&ep->av->fid, peer, name, &(size_t){ sizeof(name) });
	fprintf(stderr, "diwarp: %s %s%s\n", name,
		error == ETIMEDOUT
			? "does not answer; check that UDP passes between the hosts, and FI_DIWARP_IFACE. FI_DIWARP_TIMEOUT sets the wait"
			: "has gone, or has started afresh",
		stranded ? ". Messages to it may be lost" : "");
	operation = stranded && ep->enabled ? diwarp_begin(ep, NULL, FI_SEND, 0) : NULL;
	if (operation)
		diwarp_complete(ep, operation, error);
}

const struct rdm_owner diwarp_owner = { sent, received, lost_peer };

static enum rdm_promise promise_of(uint64_t flags)
{
	if (flags & (FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE))
		return RDM_MATCHED;
	return flags & FI_TRANSMIT_COMPLETE ? RDM_ACKNOWLEDGED : RDM_BUFFER_FREE;
}

static int post_send(struct diwarp_ep *ep, const struct fi_msg_tagged *message, uint64_t kind,
		     uint64_t flags)
{
	bool has_data = flags & FI_REMOTE_CQ_DATA;
	struct rdm_send_request request = {
		.envelope = { .tag = message->tag,
			      .data = has_data ? message->data : 0,
			      .length = message->iov_count ? message->msg_iov->iov_len : 0,
			      .flags = (kind == FI_TAGGED ? RSCOPE_RELIABLE_HAS_TAG : 0) |
				       (has_data ? RSCOPE_RELIABLE_HAS_DATA : 0) },
		.bytes = message->iov_count ? message->msg_iov->iov_base : NULL,
		.promise = promise_of(flags),
		.must_copy = flags & FI_INJECT,
	};
	void *peer;
	int err = diwarp_find_peer(ep, message->addr, &peer);

	if (err)
		return err;
	if (!(flags & DIWARP_UNREPORTED)) {
		request.cookie = diwarp_begin(ep, message->context, kind | FI_SEND, flags);
		if (!request.cookie)
			return ENOMEM;
	}
	err = rdm_send(peer, &request);
	if (err && request.cookie)
		diwarp_abandon(ep, request.cookie);
	if (err == EAGAIN)
		rdm_progress(ep->rdm);
	return err;
}

/* A claimed message waits in the context that both calls name. */
static void peek(struct diwarp_ep *ep, struct diwarp_operation *operation, uint64_t flags)
{
	struct fi_context *claim = operation->entry.op_context;
	struct rdm_inbound *inbound = rdm_peek(ep->rdm, &operation->receive);

	if (!inbound) {
		rdm_progress(ep->rdm);
		diwarp_relieve_minder(ep);
		inbound = rdm_peek(ep->rdm, &operation->receive);
	}
	if (!inbound) {
		operation->entry.tag = operation->receive.tag;
		diwarp_complete(ep, operation, FI_ENOMSG);
	} else if (flags & FI_DISCARD) {
		rdm_take(inbound, &operation->receive);
	} else {
		if (flags & FI_CLAIM) {
			rdm_claim(inbound);
			claim->internal[0] = inbound;
		}
		describe(ep, operation, rdm_envelope_of(inbound), rdm_source_of(inbound));
		diwarp_complete(ep, operation, 0);
	}
}

static int post_receive(struct diwarp_ep *ep, const struct fi_msg_tagged *message, uint64_t kind,
			uint64_t flags)
{
	bool has_buffer = message->iov_count && !(flags & FI_DISCARD);
	bool takes_claim = (flags & (FI_CLAIM | FI_PEEK)) == FI_CLAIM;
	struct fi_context *claim = message->context;
	struct diwarp_operation *operation;
	void *from = NULL;
	int err = 0;

	if ((flags & FI_CLAIM && !claim) || (takes_claim && !claim->internal[0]) ||
	    (flags & FI_DISCARD && !(flags & (FI_PEEK | FI_CLAIM))))
		return EINVAL;
	if (ep->caps & FI_DIRECTED_RECV && message->addr != FI_ADDR_UNSPEC && !takes_claim)
		err = diwarp_find_peer(ep, message->addr, &from);
	operation = err ? NULL : diwarp_begin(ep, message->context, kind | FI_RECV, flags);
	if (!operation)
		return err ?: ENOMEM;
	operation->discards = flags & FI_DISCARD;
	operation->receive = (struct rdm_receive){
		.from = from,
		.tag = message->tag,
		.ignored_bits = message->ignore,
		.has_tag = kind == FI_TAGGED,
		.buffer = has_buffer ? message->msg_iov->iov_base : NULL,
		.room = has_buffer ? message->msg_iov->iov_len : 0,
	};
	if (flags & FI_PEEK) {
		peek(ep, operation, flags);
	} else if (takes_claim) {
		rdm_take(claim->internal[0], &operation->receive);
		claim->internal[0] = NULL;
	} else {
		rdm_post(ep->rdm, &operation->receive);
	}
	return 0;
}

typedef int poster(struct diwarp_ep *ep, const struct fi_msg_tagged *message, uint64_t kind,
		   uint64_t flags);

static ssize_t post(poster *how, struct diwarp_ep *ep, const struct fi_msg_tagged *message,
		    uint64_t kind, uint64_t flags)
{
	int err;

	if (message->iov_count > 1 ||
	    (message->iov_count && message->msg_iov->iov_len && !message->msg_iov->iov_base &&
	     !(flags & (FI_PEEK | FI_DISCARD))))
		return -FI_EINVAL;
	pthread_mutex_lock(&ep->domain->lock);
	err = how(ep, message, kind, flags);
	diwarp_alert_minder(ep);
	pthread_mutex_unlock(&ep->domain->lock);
	return -err;
}

ssize_t diwarp_send(struct diwarp_ep *ep, const struct fi_msg_tagged *message, uint64_t kind,
		    uint64_t flags)
{
	int err = flags & ~SEND_FLAGS ? FI_EBADFLAGS : diwarp_check_queue(ep, &ep->tx);

	return err ? -err : post(post_send, ep, message, kind, flags);
}

ssize_t diwarp_receive(struct diwarp_ep *ep, const struct fi_msg_tagged *message, uint64_t kind,
		       uint64_t flags)
{
	int err = flags & ~RECEIVE_FLAGS ? FI_EBADFLAGS : diwarp_check_queue(ep, &ep->rx);

	return err ? -err : post(post_receive, ep, message, kind, flags);
}

/* Only a receive that no message has matched can be cancelled. */
ssize_t diwarp_cancel(struct fid *fid, void *context)
{
	struct diwarp_operation *operation;
	struct diwarp_ep *ep = (void *)fid;
	bool found;

	pthread_mutex_lock(&ep->domain->lock);
	TAILQ_FOREACH(operation, &ep->posted, link)
		if (operation->entry.op_context == context &&
		    rdm_cancel(ep->rdm, &operation->receive))
			break;
	found = operation;
	if (found) {
		operation->entry.tag = operation->receive.tag;
		diwarp_complete(ep, operation, FI_ECANCELED);
	}
	pthread_mutex_unlock(&ep->domain->lock);
	return found ? 0 : -FI_ENOENT;
}
