// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sends and receives on FI_EP_DGRAM, which is a QP of librdmascope-dgram. */
#include <errno.h>

#include "dgram/provider/provider.h"

#define COMPLETIONS_AT_ONCE 16

void diwarp_poll_unreliable(struct diwarp_ep *ep)
{
	struct rscope_dgram_wc wc[COMPLETIONS_AT_ONCE];
	int count = rscope_dgram_poll(ep->qp, COMPLETIONS_AT_ONCE, wc);

	for (int i = 0; i < count; i++) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): the library keeps it as a number */
		struct diwarp_operation *operation = (void *)(uintptr_t)wc[i].wr_id;

		operation->entry.len = wc[i].opcode == RSCOPE_DGRAM_SEND ? 0 : wc[i].byte_len;
		diwarp_complete(ep, operation, wc[i].status);
	}
}

/* Ends a post, and its hold of the lock. */
static ssize_t posted(struct diwarp_ep *ep, struct diwarp_operation *operation, int err)
{
	if (err && operation)
		diwarp_abandon(ep, operation);
	pthread_mutex_unlock(&ep->domain->lock);
	return err == ENOMEM ? -FI_EAGAIN : -err;
}

static ssize_t post_send(struct diwarp_ep *ep, const struct iovec *data, fi_addr_t to,
			 void *context, uint64_t flags)
{
	struct rscope_dgram_send_wr *bad, wr = {
		.opcode = RSCOPE_DGRAM_SEND,
		.send_flags = RSCOPE_DGRAM_SIGNALED | (flags & FI_MORE ? RSCOPE_DGRAM_MORE : 0),
		.addr = data->iov_base,
		.length = rscope_min(data->iov_len, UINT32_MAX),
	};
	struct diwarp_operation *operation;
	int err = diwarp_check_queue(ep, &ep->tx);
	void *peer = NULL;

	if (err)
		return -err;
	pthread_mutex_lock(&ep->domain->lock);
	operation = diwarp_begin(ep, context, FI_MSG | FI_SEND, flags);
	err = operation ? diwarp_find_peer(ep, to, &peer) : ENOMEM;
	wr.wr_id = (uintptr_t)operation;
	wr.ah = peer;
	err = err ?: rscope_dgram_post_send(ep->qp, &wr, &bad);
	diwarp_cq_wake(ep->tx.cq);
	return posted(ep, operation, err);
}

static ssize_t send_buffer(struct fid_ep *fid, const void *buffer, size_t length, void *descriptor,
			   fi_addr_t to, void *context)
{
	struct diwarp_ep *ep = (void *)fid;

	return post_send(ep, &(struct iovec){ (void *)buffer, length }, to, context,
			 ep->tx.default_flags);
}

static const struct iovec nothing;

static ssize_t send_message(struct fid_ep *ep, const struct fi_msg *message, uint64_t flags)
{
	if (flags & ~(FI_COMPLETION | FI_MORE | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE))
		return -FI_EBADFLAGS;
	if (message->iov_count > 1)
		return -FI_EINVAL;
	return post_send((void *)ep, message->iov_count ? message->msg_iov : &nothing,
			 message->addr, message->context, flags);
}

static ssize_t send_vector(struct fid_ep *ep, const struct iovec *vector, void **descriptors,
			   size_t count, fi_addr_t to, void *context)
{
	return send_message(ep, &(struct fi_msg){ vector, descriptors, count, to, context, 0 },
			    ((struct diwarp_ep *)ep)->tx.default_flags);
}

static ssize_t receive_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
	const struct iovec *buffer = message->iov_count ? message->msg_iov : &nothing;
	struct rscope_dgram_recv_wr *bad,
		wr = { .addr = buffer->iov_base,
		       .length = rscope_min(buffer->iov_len, UINT32_MAX) };
	struct diwarp_operation *operation;
	struct diwarp_ep *ep = (void *)fid;
	int err = diwarp_check_queue(ep, &ep->rx);

	if (flags & ~(FI_COMPLETION | FI_MORE))
		return -FI_EBADFLAGS;
	if (err || message->iov_count > 1)
		return -(err ?: FI_EINVAL);
	pthread_mutex_lock(&ep->domain->lock);
	operation = diwarp_begin(ep, message->context, FI_MSG | FI_RECV, flags);
	wr.wr_id = (uintptr_t)operation;
	return posted(ep, operation,
		      operation ? rscope_dgram_post_recv(ep->qp, &wr, &bad) : ENOMEM);
}

static ssize_t receive_vector(struct fid_ep *ep, const struct iovec *vector, void **descriptors,
			      size_t count, fi_addr_t from, void *context)
{
	return receive_message(ep, &(struct fi_msg){ vector, descriptors, count, from, context, 0 },
			       ((struct diwarp_ep *)ep)->rx.default_flags);
}

static ssize_t receive_buffer(struct fid_ep *ep, void *buffer, size_t length, void *descriptor,
			      fi_addr_t from, void *context)
{
	return receive_vector(ep, &(struct iovec){ buffer, length }, NULL, 1, from, context);
}

struct fi_ops_msg diwarp_unreliable_ops = {
	.size = sizeof(diwarp_unreliable_ops),
	.recv = receive_buffer,
	.recvv = receive_vector,
	.recvmsg = receive_message,
	.send = send_buffer,
	.sendv = send_vector,
	.sendmsg = send_message,
	.inject = UNSUPPORTED,
	.senddata = UNSUPPORTED,
	.injectdata = UNSUPPORTED,
};
