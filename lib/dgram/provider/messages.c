// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sends, receives and their completions. */
#include <errno.h>

#include "datapath/wire/base.h"
#include "dgram/provider/provider.h"

/* ofi_rxd never says FI_MORE, but a packet of its largest size is nearly always followed by more.
 */
#define RXD_FULL_PACKET 4096

#define COMPLETIONS_AT_ONCE 16

static size_t free_room(const struct diwarp_cq *cq)
{
	return cq ? cq->room - cq->count : SIZE_MAX;
}

/* A datagram that Linux refuses is a lost one. ofi_rxd resends those, but not ones that fail. */
static void report(struct diwarp_ep *ep, const struct rscope_dgram_wc *wc)
{
	bool sent = wc->opcode == RSCOPE_DGRAM_SEND;
	struct diwarp_cq *cq = sent ? ep->tx_cq : ep->rx_cq;

	if (wc->status)
		FI_WARN(&diwarp_provider, FI_LOG_EP_DATA, "a datagram was not sent: %s\n",
			fi_strerror(wc->status));
	cq->ring[(cq->first + cq->count++) % cq->room] = (struct diwarp_completion){
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): the library keeps it as a number */
		.context = (void *)(uintptr_t)wc->wr_id,
		.flags = FI_MSG | (sent ? FI_SEND : FI_RECV),
		.length = sent ? 0 : wc->byte_len,
	};
	diwarp_cq_wake(cq);
}

bool diwarp_progress(struct diwarp_ep *ep)
{
	int room = (int)rscope_min(rscope_min(free_room(ep->tx_cq), free_room(ep->rx_cq)),
				   COMPLETIONS_AT_ONCE);
	struct rscope_dgram_wc wc[COMPLETIONS_AT_ONCE];
	int count = rscope_dgram_poll(ep->qp, room, wc);

	for (int i = 0; i < count; i++)
		report(ep, &wc[i]);
	return count < room;
}

static int find_handle(struct diwarp_ep *ep, fi_addr_t index, struct rscope_dgram_ah **ah)
{
	if (!diwarp_av_holds(ep->av, index))
		return EINVAL;
	while (ep->handles.count <= index)
		if (!rscope_list_add(&ep->handles))
			return ENOMEM;
	if (!ep->handles.items[index])
		ep->handles.items[index] =
			rscope_dgram_create_ah(ep->qp, &ep->av->addresses.items[index].any);
	*ah = ep->handles.items[index];
	return *ah ? 0 : errno;
}

static ssize_t posted(int err)
{
	return err == ENOMEM ? -FI_EAGAIN : -err;
}

static ssize_t post_send(struct diwarp_ep *ep, const struct iovec *data, fi_addr_t to,
			 void *context, bool more)
{
	struct rscope_dgram_send_wr *bad, wr = {
		.wr_id = (uintptr_t)context,
		.opcode = RSCOPE_DGRAM_SEND,
		.send_flags = RSCOPE_DGRAM_SIGNALED | (more ? RSCOPE_DGRAM_MORE : 0),
		.addr = data->iov_base,
		.length = rscope_min(data->iov_len, UINT32_MAX),
	};
	int err;

	if (!ep->enabled || !ep->tx_cq)
		return ep->enabled ? -FI_ENOCQ : -FI_EOPBADSTATE;
	pthread_mutex_lock(&ep->domain->lock);
	err = find_handle(ep, to, &wr.ah) ?: rscope_dgram_post_send(ep->qp, &wr, &bad);
	diwarp_cq_wake(ep->tx_cq);
	pthread_mutex_unlock(&ep->domain->lock);
	return posted(err);
}

static ssize_t send_buffer(struct fid_ep *ep, const void *buffer, size_t length, void *descriptor,
			   fi_addr_t to, void *context)
{
	return post_send((void *)ep, &(struct iovec){ (void *)buffer, length }, to, context,
			 length == RXD_FULL_PACKET);
}

static const struct iovec nothing;

static ssize_t send_message(struct fid_ep *ep, const struct fi_msg *message, uint64_t flags)
{
	if (flags & ~(FI_COMPLETION | FI_MORE | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE))
		return -FI_EBADFLAGS;
	if (message->iov_count > 1)
		return -FI_EINVAL;
	return post_send((void *)ep, message->iov_count ? message->msg_iov : &nothing,
			 message->addr, message->context, flags & FI_MORE);
}

static ssize_t send_vector(struct fid_ep *ep, const struct iovec *vector, void **descriptors,
			   size_t count, fi_addr_t to, void *context)
{
	return send_message(ep, &(struct fi_msg){ vector, descriptors, count, to, context, 0 }, 0);
}

static ssize_t receive_buffer(struct fid_ep *fid, void *buffer, size_t length, void *descriptor,
			      fi_addr_t from, void *context)
{
	struct rscope_dgram_recv_wr *bad, wr = { .wr_id = (uintptr_t)context,
						 .addr = buffer,
						 .length = rscope_min(length, UINT32_MAX) };
	struct diwarp_ep *ep = (void *)fid;
	int err;

	if (!ep->enabled || !ep->rx_cq)
		return ep->enabled ? -FI_ENOCQ : -FI_EOPBADSTATE;
	pthread_mutex_lock(&ep->domain->lock);
	err = rscope_dgram_post_recv(ep->qp, &wr, &bad);
	pthread_mutex_unlock(&ep->domain->lock);
	return posted(err);
}

static ssize_t receive_vector(struct fid_ep *ep, const struct iovec *vector, void **descriptors,
			      size_t count, fi_addr_t from, void *context)
{
	if (count > 1)
		return -FI_EINVAL;
	vector = count ? vector : &nothing;
	return receive_buffer(ep, vector->iov_base, vector->iov_len, NULL, from, context);
}

static ssize_t receive_message(struct fid_ep *ep, const struct fi_msg *message, uint64_t flags)
{
	if (flags & ~(FI_COMPLETION | FI_MORE))
		return -FI_EBADFLAGS;
	return receive_vector(ep, message->msg_iov, message->desc, message->iov_count,
			      message->addr, message->context);
}

struct fi_ops_msg diwarp_msg_ops = {
	.size = sizeof(diwarp_msg_ops),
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
