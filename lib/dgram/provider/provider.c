// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The entry point, the fabric and the domain. */
#include "dgram/provider/provider.h"

struct fi_provider diwarp_provider = {
	.name = "diwarp",
	.version = FI_VERSION(2, 0),
	.fi_version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION),
	.getinfo = diwarp_getinfo,
	.fabric = diwarp_open_fabric,
};

struct fi_provider *fi_prov_ini(void)
{
	fi_param_define(
		&diwarp_provider, "iface", FI_PARAM_STRING,
		"The interface, or the local address, to use (default: the first that is up)");
	fi_param_define(
		&diwarp_provider, "timeout", FI_PARAM_INT,
		"Seconds after which a peer that does not answer is given up (default: 120)");
	return &diwarp_provider;
}

ssize_t diwarp_refuse(void)
{
	return -FI_ENOSYS;
}

static int free_object(struct fid *fid)
{
	free(fid);
	return 0;
}

static struct fi_ops plain_object_ops = OBJECT_OPS(free_object, UNSUPPORTED, UNSUPPORTED);

/* Any memory can be sent from, so a region only has to exist, for programs that make them anyway.
 */
static int register_buffer(struct fid *domain, const void *buffer, size_t length, uint64_t access,
			   uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
			   void *context)
{
	*mr = calloc(1, sizeof(**mr));
	if (!*mr)
		return -FI_ENOMEM;
	(*mr)->fid = (struct fid){ FI_CLASS_MR, context, &plain_object_ops };
	(*mr)->key = key;
	return 0;
}

static int register_vector(struct fid *domain, const struct iovec *vector, size_t count,
			   uint64_t access, uint64_t offset, uint64_t key, uint64_t flags,
			   struct fid_mr **mr, void *context)
{
	return register_buffer(domain, NULL, 0, access, offset, key, flags, mr, context);
}

static int register_as_told(struct fid *domain, const struct fi_mr_attr *attr, uint64_t flags,
			    struct fid_mr **mr)
{
	return register_buffer(domain, NULL, 0, attr->access, attr->offset, attr->requested_key,
			       flags, mr, attr->context);
}

void diwarp_adopt(struct diwarp_domain *domain)
{
	pthread_mutex_lock(&domain->lock);
	domain->children++;
	pthread_mutex_unlock(&domain->lock);
}

int diwarp_drop(struct diwarp_domain *domain, const unsigned int *users)
{
	bool busy;

	pthread_mutex_lock(&domain->lock);
	busy = users && *users;
	domain->children -= !busy;
	pthread_mutex_unlock(&domain->lock);
	return busy ? -FI_EBUSY : 0;
}

static int close_domain(struct fid *fid)
{
	struct diwarp_domain *domain = (void *)fid;

	if (domain->children)
		return -FI_EBUSY;
	pthread_mutex_destroy(&domain->lock);
	return free_object(fid);
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **opened,
		       void *context)
{
	static struct fi_ops object_ops = OBJECT_OPS(close_domain, UNSUPPORTED, UNSUPPORTED);
	static struct fi_ops_domain ops = {
		.size = sizeof(ops),
		.av_open = diwarp_open_av,
		.cq_open = diwarp_open_cq,
		.endpoint = diwarp_open_ep,
		.scalable_ep = UNSUPPORTED,
		.cntr_open = UNSUPPORTED,
		.poll_open = UNSUPPORTED,
		.stx_ctx = UNSUPPORTED,
		.srx_ctx = UNSUPPORTED,
		.query_atomic = UNSUPPORTED,
		.query_collective = UNSUPPORTED,
	};
	static struct fi_ops_mr mr_ops = { sizeof(mr_ops), register_buffer, register_vector,
					   register_as_told };
	struct diwarp_domain *domain = calloc(1, sizeof(*domain));

	if (!domain)
		return -FI_ENOMEM;
	domain->fid =
		(struct fid_domain){ { FI_CLASS_DOMAIN, context, &object_ops }, &ops, &mr_ops };
	domain->address_bytes =
		dgram_address_bytes(info->addr_format == FI_SOCKADDR_IN6 ? AF_INET6 : AF_INET);
	pthread_mutex_init(&domain->lock, NULL);
	*opened = &domain->fid;
	return 0;
}

static ssize_t read_no_event(struct fid_eq *eq, uint32_t *event, void *buffer, size_t length,
			     uint64_t flags)
{
	return -FI_EAGAIN;
}

static ssize_t read_no_error(struct fid_eq *eq, struct fi_eq_err_entry *entry, uint64_t flags)
{
	return -FI_EAGAIN;
}

static const char *describe_no_error(struct fid_eq *eq, int code, const void *data, char *text,
				     size_t room)
{
	return fi_strerror(code);
}

/* There are no connections and nothing is asynchronous, so an event queue stays empty. */
static int open_eq(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **eq,
		   void *context)
{
	static struct fi_ops_eq ops = { sizeof(ops), read_no_event, read_no_error,
					UNSUPPORTED, UNSUPPORTED,   describe_no_error };

	if (attr->flags & FI_WRITE)
		return -FI_ENOSYS;
	*eq = calloc(1, sizeof(**eq));
	if (!*eq)
		return -FI_ENOMEM;
	**eq = (struct fid_eq){ { FI_CLASS_EQ, context, &plain_object_ops }, &ops };
	return 0;
}

static int trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	int err = 0;

	for (int i = 0; i < count && !err; i++)
		err = fids[i]->fclass == FI_CLASS_CQ ? diwarp_cq_trywait((void *)fids[i])
						     : -FI_EINVAL;
	return err;
}

int diwarp_open_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	static struct fi_ops_fabric ops = {
		.size = sizeof(ops),
		.domain = open_domain,
		.passive_ep = UNSUPPORTED,
		.eq_open = open_eq,
		.wait_open = UNSUPPORTED,
		.trywait = trywait,
	};

	*fabric = calloc(1, sizeof(**fabric));
	if (!*fabric)
		return -FI_ENOMEM;
	(*fabric)->fid = (struct fid){ FI_CLASS_FABRIC, context, &plain_object_ops };
	(*fabric)->ops = &ops;
	return 0;
}
