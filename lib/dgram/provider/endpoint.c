// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An endpoint's life. It has its socket from the start, since its name may be asked for at once. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "dgram/provider/provider.h"

#define DEFAULT_TIMEOUT_SECONDS 120
#define UNEXPECTED_BYTES (64 << 20)

int diwarp_check_queue(const struct diwarp_ep *ep, const struct diwarp_queue *queue)
{
	if (!ep->enabled)
		return FI_EOPBADSTATE;
	return queue->cq ? 0 : FI_ENOCQ;
}

static int get_name(fid_t fid, void *address, size_t *room)
{
	const struct diwarp_ep *ep = (void *)fid;

	return diwarp_give_address(address, room, &ep->address) ? 0 : -FI_ETOOSMALL;
}

static int open_unreliable(struct diwarp_ep *ep, const union rscope_dgram_address *address)
{
	struct rscope_dgram_qp_attr attr = { .address = *address,
					     .max_send_wr = DIWARP_QUEUE_SIZE,
					     .max_recv_wr = DIWARP_QUEUE_SIZE,
					     .max_assemblies = DIWARP_QUEUE_SIZE / 4 };
	struct rscope_dgram_qp *qp = rscope_dgram_create_qp(&attr);

	if (!qp)
		return errno;
	if (ep->qp)
		rscope_dgram_destroy_qp(ep->qp);
	ep->qp = qp;
	ep->address = attr.address;
	return 0;
}

static int open_reliable(struct diwarp_ep *ep, const union rscope_dgram_address *address)
{
	struct rdm_attr attr = { .address = *address, .unexpected_bytes = UNEXPECTED_BYTES };
	int seconds = DEFAULT_TIMEOUT_SECONDS, err;
	struct rdm_endpoint *rdm;

	fi_param_get_int(&diwarp_provider, "timeout", &seconds);
	if (seconds <= 0) {
		fputs("diwarp: FI_DIWARP_TIMEOUT must be a whole number of seconds, from 1\n",
		      stderr);
		return EINVAL;
	}
	attr.patience_ns = seconds * RSCOPE_SECOND;
	ep->owner = diwarp_owner;
	err = rdm_open(&attr, &ep->owner, &rdm);
	if (err)
		return err;
	if (ep->rdm)
		rdm_close(ep->rdm);
	ep->rdm = rdm;
	ep->address = attr.address;
	return 0;
}

static int set_name(fid_t fid, void *given, size_t length)
{
	struct diwarp_ep *ep = (void *)fid;
	union rscope_dgram_address address;

	if (ep->enabled)
		return -FI_EOPBADSTATE;
	if (!diwarp_take_address(&address, given, length))
		return -FI_EINVAL;
	return -(ep->is_reliable ? open_reliable(ep, &address) : open_unreliable(ep, &address));
}

static void bind_queue(struct diwarp_queue *queue, struct diwarp_cq *cq, uint64_t flags)
{
	queue->cq = cq;
	queue->is_selective = flags & FI_SELECTIVE_COMPLETION;
	cq->users++;
}

static int bind_cq(struct diwarp_ep *ep, struct diwarp_cq *cq, uint64_t flags)
{
	if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION))
		return -FI_EBADFLAGS;
	if (cq->domain != ep->domain || (flags & FI_TRANSMIT && ep->tx.cq) ||
	    (flags & FI_RECV && ep->rx.cq))
		return -FI_EINVAL;
	if (flags & FI_TRANSMIT)
		bind_queue(&ep->tx, cq, flags);
	if (flags & FI_RECV)
		bind_queue(&ep->rx, cq, flags);
	return 0;
}

static int bind_av(struct diwarp_ep *ep, struct diwarp_av *av)
{
	if (ep->av || av->domain != ep->domain)
		return -FI_EINVAL;
	ep->av = av;
	av->users++;
	return 0;
}

static int bind_to(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct diwarp_ep *ep = (void *)fid;
	int err = other->fclass == FI_CLASS_EQ ? 0 : -FI_ENOSYS;

	if (ep->enabled)
		return -FI_EOPBADSTATE;
	pthread_mutex_lock(&ep->domain->lock);
	if (other->fclass == FI_CLASS_CQ)
		err = bind_cq(ep, (void *)other, flags);
	else if (other->fclass == FI_CLASS_AV)
		err = bind_av(ep, (void *)other);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

static int control_ep(struct fid *fid, int command, void *argument)
{
	struct diwarp_ep *ep = (void *)fid;
	int err;

	if (command != FI_ENABLE)
		return -FI_ENOSYS;
	if (!ep->av)
		return -FI_ENOAV;
	if (!ep->tx.cq && !ep->rx.cq)
		return -FI_ENOCQ;
	pthread_mutex_lock(&ep->domain->lock);
	err = ep->is_reliable && !ep->enabled ? diwarp_start_minder(ep) : 0;
	ep->enabled = !err;
	pthread_mutex_unlock(&ep->domain->lock);
	return -err;
}

static ssize_t cancel(struct fid *fid, void *context)
{
	return ((struct diwarp_ep *)fid)->is_reliable ? diwarp_cancel(fid, context) : -FI_ENOSYS;
}

static int refuse_option(void)
{
	return -FI_ENOPROTOOPT;
}

static void log_counter(const char *name, uint64_t count)
{
	FI_INFO(&diwarp_provider, FI_LOG_EP_CTRL, "%s: %" PRIu64 "\n", name, count);
}

static void close_unreliable(struct rscope_dgram_qp *qp)
{
	for (enum rscope_dgram_counter counter = 0; rscope_dgram_counter_str(counter); counter++)
		log_counter(rscope_dgram_counter_str(counter), rscope_dgram_counter(qp, counter));
	rscope_dgram_destroy_qp(qp);
}

static void close_reliable(struct rdm_endpoint *rdm)
{
	const struct rdm_counts *counts = rdm_counts(rdm);

	log_counter("datagrams_sent", counts->sent);
	log_counter("datagrams_resent", counts->resent);
	log_counter("probes", counts->probes);
	log_counter("datagrams_received", counts->received);
	log_counter("duplicates", counts->duplicates);
	log_counter("refused", counts->refused);
	log_counter("socket_drops", dgram_socket_drops(rdm_socket(rdm)));
	rdm_close(rdm);
}

static int close_ep(struct fid *fid)
{
	struct diwarp_ep *ep = (void *)fid;

	pthread_mutex_lock(&ep->domain->lock);
	LIST_REMOVE(ep, link);
	pthread_mutex_unlock(&ep->domain->lock);
	diwarp_stop_minder(ep);
	ep->enabled = false;
	/* This may take a while, and needs no lock any more. */
	if (ep->is_reliable)
		close_reliable(ep->rdm);
	else
		close_unreliable(ep->qp);
	pthread_mutex_lock(&ep->domain->lock);
	if (ep->av)
		ep->av->users--;
	if (ep->tx.cq)
		ep->tx.cq->users--;
	if (ep->rx.cq)
		ep->rx.cq->users--;
	pthread_mutex_unlock(&ep->domain->lock);
	diwarp_drop(ep->domain, NULL);
	for (struct diwarp_operation *operation = TAILQ_FIRST(&ep->posted), *next; operation;
	     operation = next) {
		next = TAILQ_NEXT(operation, link);
		free(operation);
	}
	free(ep->peers.items);
	free(ep);
	return 0;
}

int diwarp_open_ep(struct fid_domain *domain, struct fi_info *info, struct fid_ep **opened,
		   void *context)
{
	static struct fi_ops object_ops = OBJECT_OPS(close_ep, bind_to, control_ep);
	static struct fi_ops_ep ops = {
		.size = sizeof(ops),
		.cancel = cancel,
		.getopt = (void *)refuse_option,
		.setopt = (void *)refuse_option,
		.tx_ctx = UNSUPPORTED,
		.rx_ctx = UNSUPPORTED,
		.rx_size_left = UNSUPPORTED,
		.tx_size_left = UNSUPPORTED,
	};
	static struct fi_ops_cm cm_ops = {
		.size = sizeof(cm_ops),
		.setname = set_name,
		.getname = get_name,
		.getpeer = UNSUPPORTED,
		.connect = UNSUPPORTED,
		.listen = UNSUPPORTED,
		.accept = UNSUPPORTED,
		.reject = UNSUPPORTED,
		.shutdown = UNSUPPORTED,
		.join = UNSUPPORTED,
	};
	struct diwarp_ep *ep = calloc(1, sizeof(*ep));
	int err;

	if (!ep)
		return -FI_ENOMEM;
	ep->is_reliable = !info->ep_attr || info->ep_attr->type != FI_EP_DGRAM;
	ep->fid = (struct fid_ep){ .fid = { FI_CLASS_EP, context, &object_ops },
				   .ops = &ops,
				   .cm = &cm_ops,
				   .msg = ep->is_reliable ? &diwarp_message_ops
							  : &diwarp_unreliable_ops,
				   .tagged = ep->is_reliable ? &diwarp_tagged_ops : NULL };
	ep->domain = (void *)domain;
	ep->caps = info->caps;
	ep->tx.default_flags = info->tx_attr ? info->tx_attr->op_flags : 0;
	ep->rx.default_flags = info->rx_attr ? info->rx_attr->op_flags : 0;
	ep->minder.wake_fd = -1;
	TAILQ_INIT(&ep->posted);
	err = set_name(&ep->fid.fid, info->src_addr, info->src_addrlen);
	if (err) {
		free(ep);
		return err;
	}
	diwarp_adopt(ep->domain);
	pthread_mutex_lock(&ep->domain->lock);
	LIST_INSERT_HEAD(&ep->domain->endpoints, ep, link);
	pthread_mutex_unlock(&ep->domain->lock);
	*opened = &ep->fid;
	return 0;
}
