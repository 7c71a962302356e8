// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Address vectors. An fi_addr_t is an index, whichever type was asked for, and is never reused. */
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "dgram/provider/provider.h"

size_t diwarp_take_address(union rscope_dgram_address *to, const void *from, size_t room)
{
	sa_family_t family = AF_UNSPEC;

	*to = (union rscope_dgram_address){ .ipv6 = { 0 } };
	if (from && room >= sizeof(family))
		memcpy(&family, from, sizeof(family));
	if ((family != AF_INET && family != AF_INET6) || room < dgram_address_bytes(family))
		return 0;
	memcpy(to, from, dgram_address_bytes(family));
	return dgram_address_bytes(family);
}

bool diwarp_give_address(void *to, size_t *room, const union rscope_dgram_address *from)
{
	size_t bytes = dgram_address_bytes(from->any.sa_family);
	bool fits = bytes <= *room;

	if (*room)
		memcpy(to, from, rscope_min(bytes, *room));
	*room = bytes;
	return fits;
}

static fi_addr_t add(struct diwarp_av *av, const union rscope_dgram_address *address)
{
	struct rscope_key key = dgram_address_key(address);
	union rscope_dgram_address *slot = rscope_list_add(&av->addresses);
	fi_addr_t *index = slot ? rscope_hash_find_or_add(&av->indexes, &key) : NULL;

	if (!index)
		return FI_ADDR_NOTAVAIL;
	*slot = *address;
	return *index = av->addresses.count - 1;
}

static int insert(struct fid_av *fid, const void *addresses, size_t count, fi_addr_t *indexes,
		  uint64_t flags, void *context)
{
	struct diwarp_av *av = (void *)fid;
	const char *next = addresses;
	int inserted = 0;

	pthread_mutex_lock(&av->domain->lock);
	/* This is Open MPI's first call after it has chosen, and comes before any send. */
	diwarp_mend_open_mpi();
	for (size_t i = 0; i < count; i++) {
		union rscope_dgram_address address;
		size_t bytes = diwarp_take_address(&address, next, sizeof(address));
		fi_addr_t index = bytes ? add(av, &address) : FI_ADDR_NOTAVAIL;

		next += bytes ?: av->domain->address_bytes;
		if (indexes)
			indexes[i] = index;
		if (flags & FI_SYNC_ERR)
			((int *)context)[i] = index != FI_ADDR_NOTAVAIL ? 0
					      : bytes			? FI_ENOMEM
									: FI_EINVAL;
		inserted += index != FI_ADDR_NOTAVAIL;
	}
	pthread_mutex_unlock(&av->domain->lock);
	return inserted;
}

static bool holds(const struct diwarp_av *av, fi_addr_t index)
{
	return index < av->addresses.count && av->addresses.items[index].any.sa_family;
}

fi_addr_t diwarp_av_index(const struct diwarp_av *av, const union rscope_dgram_address *address)
{
	struct rscope_key key = dgram_address_key(address);
	const fi_addr_t *index = rscope_hash_find(&av->indexes, &key);

	return index && holds(av, *index) ? *index : FI_ADDR_NOTAVAIL;
}

int diwarp_find_peer(struct diwarp_ep *ep, fi_addr_t index, void **peer)
{
	const union rscope_dgram_address *address;
	struct rdm_peer *reliable = NULL;
	int err = 0;

	if (!holds(ep->av, index))
		return EINVAL;
	while (ep->peers.count <= index)
		if (!rscope_list_add(&ep->peers))
			return ENOMEM;
	address = &ep->av->addresses.items[index];
	*peer = ep->peers.items[index];
	if (!*peer && ep->is_reliable) {
		err = rdm_find_peer(ep->rdm, address, &reliable);
		*peer = reliable;
	} else if (!*peer) {
		*peer = rscope_dgram_create_ah(ep->qp, &address->any);
		err = *peer ? 0 : errno;
	}
	ep->peers.items[index] = *peer;
	return err;
}

static void forget(struct diwarp_av *av, fi_addr_t index)
{
	struct diwarp_ep *ep;

	av->addresses.items[index].any.sa_family = AF_UNSPEC;
	LIST_FOREACH(ep, &av->domain->endpoints, link) {
		if (ep->av == av && ep->qp && index < ep->peers.count && ep->peers.items[index])
			rscope_dgram_destroy_ah(ep->qp, ep->peers.items[index]);
	}
}

static int remove_addresses(struct fid_av *fid, fi_addr_t *indexes, size_t count, uint64_t flags)
{
	struct diwarp_av *av = (void *)fid;
	int err = 0;

	pthread_mutex_lock(&av->domain->lock);
	for (size_t i = 0; i < count; i++) {
		if (holds(av, indexes[i]))
			forget(av, indexes[i]);
		else
			err = -FI_EINVAL;
	}
	pthread_mutex_unlock(&av->domain->lock);
	return err;
}

static int look_up(struct fid_av *fid, fi_addr_t index, void *address, size_t *room)
{
	struct diwarp_av *av = (void *)fid;
	bool found;

	pthread_mutex_lock(&av->domain->lock);
	found = holds(av, index);
	if (found)
		diwarp_give_address(address, room, &av->addresses.items[index]);
	pthread_mutex_unlock(&av->domain->lock);
	return found ? 0 : -FI_EINVAL;
}

static const char *spell(struct fid_av *fid, const void *given, char *text, size_t *room)
{
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
	union rscope_dgram_address address;
	size_t bytes = diwarp_take_address(&address, given, sizeof(address));

	getnameinfo(&address.any, bytes, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	*room = 1 + snprintf(text, *room,
			     address.any.sa_family == AF_INET ? "fi_sockaddr_in://%s:%s"
							      : "fi_sockaddr_in6://[%s]:%s",
			     host, port);
	return text;
}

static int close_av(struct fid *fid)
{
	struct diwarp_av *av = (void *)fid;
	int err = diwarp_drop(av->domain, &av->users);

	if (err)
		return err;
	rscope_hash_clear(&av->indexes);
	free(av->addresses.items);
	free(av);
	return 0;
}

int diwarp_open_av(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **opened,
		   void *context)
{
	static struct fi_ops object_ops = OBJECT_OPS(close_av, UNSUPPORTED, UNSUPPORTED);
	static struct fi_ops_av ops = {
		.size = sizeof(ops),
		.insert = insert,
		.insertsvc = UNSUPPORTED,
		.insertsym = UNSUPPORTED,
		.remove = remove_addresses,
		.lookup = look_up,
		.straddr = spell,
		.av_set = UNSUPPORTED,
	};
	struct diwarp_av *av;

	if (attr->name || attr->flags & FI_EVENT)
		return -FI_ENOSYS;
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;
	attr->type = attr->type ?: FI_AV_TABLE;
	av->fid = (struct fid_av){ { FI_CLASS_AV, context, &object_ops }, &ops };
	av->domain = (void *)domain;
	rscope_hash_init(&av->indexes, sizeof(fi_addr_t));
	diwarp_adopt(av->domain);
	*opened = &av->fid;
	return 0;
}
