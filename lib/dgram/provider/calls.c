// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_msg(3) and fi_tagged(3), each put as the most general one. */
#include "dgram/provider/provider.h"

#define ONE(buffer, length) (&(struct iovec){ (void *)(buffer), length })
#define INJECTED (FI_INJECT | DIWARP_UNREPORTED)

static ssize_t receive(struct fid_ep *fid, uint64_t kind, const struct fi_msg_tagged *message)
{
	struct diwarp_ep *ep = (void *)fid;

	return diwarp_receive(ep, message, kind, ep->rx.default_flags);
}

static ssize_t transmit(struct fid_ep *fid, uint64_t kind, uint64_t flags,
			const struct fi_msg_tagged *message)
{
	struct diwarp_ep *ep = (void *)fid;

	return diwarp_send(ep, message, kind, flags | ep->tx.default_flags);
}

static struct fi_msg_tagged untagged(const struct fi_msg *message)
{
	return (struct fi_msg_tagged){ .msg_iov = message->msg_iov,
				       .iov_count = message->iov_count,
				       .addr = message->addr,
				       .context = message->context,
				       .data = message->data };
}

static ssize_t recvv(struct fid_ep *ep, const struct iovec *vector, void **descriptors,
		     size_t count, fi_addr_t from, void *context)
{
	return receive(ep, FI_MSG,
		       &(struct fi_msg_tagged){ vector, NULL, count, from, 0, 0, context, 0 });
}

static ssize_t recv_one(struct fid_ep *ep, void *buffer, size_t length, void *descriptor,
			fi_addr_t from, void *context)
{
	return recvv(ep, ONE(buffer, length), NULL, 1, from, context);
}

static ssize_t sendv(struct fid_ep *ep, const struct iovec *vector, void **descriptors,
		     size_t count, fi_addr_t to, void *context)
{
	return transmit(ep, FI_MSG, 0,
			&(struct fi_msg_tagged){ vector, NULL, count, to, 0, 0, context, 0 });
}

static ssize_t send_one(struct fid_ep *ep, const void *buffer, size_t length, void *descriptor,
			fi_addr_t to, void *context)
{
	return sendv(ep, ONE(buffer, length), NULL, 1, to, context);
}

static ssize_t senddata(struct fid_ep *ep, const void *buffer, size_t length, void *descriptor,
			uint64_t data, fi_addr_t to, void *context)
{
	return transmit(
		ep, FI_MSG, FI_REMOTE_CQ_DATA,
		&(struct fi_msg_tagged){ ONE(buffer, length), NULL, 1, to, 0, 0, context, data });
}

static ssize_t inject(struct fid_ep *ep, const void *buffer, size_t length, fi_addr_t to)
{
	return diwarp_send(
		(void *)ep,
		&(struct fi_msg_tagged){ ONE(buffer, length), NULL, 1, to, 0, 0, NULL, 0 }, FI_MSG,
		INJECTED);
}

static ssize_t injectdata(struct fid_ep *ep, const void *buffer, size_t length, uint64_t data,
			  fi_addr_t to)
{
	return diwarp_send(
		(void *)ep,
		&(struct fi_msg_tagged){ ONE(buffer, length), NULL, 1, to, 0, 0, NULL, data },
		FI_MSG, INJECTED | FI_REMOTE_CQ_DATA);
}

static ssize_t send_message(struct fid_ep *ep, const struct fi_msg *message, uint64_t flags)
{
	struct fi_msg_tagged whole = untagged(message);

	return diwarp_send((void *)ep, &whole, FI_MSG, flags);
}

static ssize_t recv_message(struct fid_ep *ep, const struct fi_msg *message, uint64_t flags)
{
	struct fi_msg_tagged whole = untagged(message);

	return diwarp_receive((void *)ep, &whole, FI_MSG, flags);
}

struct fi_ops_msg diwarp_message_ops = {
	.size = sizeof(diwarp_message_ops),
	.recv = recv_one,
	.recvv = recvv,
	.recvmsg = recv_message,
	.send = send_one,
	.sendv = sendv,
	.sendmsg = send_message,
	.inject = inject,
	.senddata = senddata,
	.injectdata = injectdata,
};

static ssize_t trecvv(struct fid_ep *ep, const struct iovec *vector, void **descriptors,
		      size_t count, fi_addr_t from, uint64_t tag, uint64_t ignore, void *context)
{
	return receive(
		ep, FI_TAGGED,
		&(struct fi_msg_tagged){ vector, NULL, count, from, tag, ignore, context, 0 });
}

static ssize_t trecv_one(struct fid_ep *ep, void *buffer, size_t length, void *descriptor,
			 fi_addr_t from, uint64_t tag, uint64_t ignore, void *context)
{
	return trecvv(ep, ONE(buffer, length), NULL, 1, from, tag, ignore, context);
}

static ssize_t tsendv(struct fid_ep *ep, const struct iovec *vector, void **descriptors,
		      size_t count, fi_addr_t to, uint64_t tag, void *context)
{
	return transmit(ep, FI_TAGGED, 0,
			&(struct fi_msg_tagged){ vector, NULL, count, to, tag, 0, context, 0 });
}

static ssize_t tsend_one(struct fid_ep *ep, const void *buffer, size_t length, void *descriptor,
			 fi_addr_t to, uint64_t tag, void *context)
{
	return tsendv(ep, ONE(buffer, length), NULL, 1, to, tag, context);
}

static ssize_t tsenddata(struct fid_ep *ep, const void *buffer, size_t length, void *descriptor,
			 uint64_t data, fi_addr_t to, uint64_t tag, void *context)
{
	return transmit(
		ep, FI_TAGGED, FI_REMOTE_CQ_DATA,
		&(struct fi_msg_tagged){ ONE(buffer, length), NULL, 1, to, tag, 0, context, data });
}

static ssize_t tinject(struct fid_ep *ep, const void *buffer, size_t length, fi_addr_t to,
		       uint64_t tag)
{
	return diwarp_send(
		(void *)ep,
		&(struct fi_msg_tagged){ ONE(buffer, length), NULL, 1, to, tag, 0, NULL, 0 },
		FI_TAGGED, INJECTED);
}

static ssize_t tinjectdata(struct fid_ep *ep, const void *buffer, size_t length, uint64_t data,
			   fi_addr_t to, uint64_t tag)
{
	return diwarp_send(
		(void *)ep,
		&(struct fi_msg_tagged){ ONE(buffer, length), NULL, 1, to, tag, 0, NULL, data },
		FI_TAGGED, INJECTED | FI_REMOTE_CQ_DATA);
}

static ssize_t tsend_message(struct fid_ep *ep, const struct fi_msg_tagged *message, uint64_t flags)
{
	return diwarp_send((void *)ep, message, FI_TAGGED, flags);
}

static ssize_t trecv_message(struct fid_ep *ep, const struct fi_msg_tagged *message, uint64_t flags)
{
	return diwarp_receive((void *)ep, message, FI_TAGGED, flags);
}

struct fi_ops_tagged diwarp_tagged_ops = {
	.size = sizeof(diwarp_tagged_ops),
	.recv = trecv_one,
	.recvv = trecvv,
	.recvmsg = trecv_message,
	.send = tsend_one,
	.sendv = tsendv,
	.sendmsg = tsend_message,
	.inject = tinject,
	.senddata = tsenddata,
	.injectdata = tinjectdata,
};
