// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Preloaded, it makes any device answer ibv_query_qp() with no path, as irdma does. */
#include <dlfcn.h>
#include <infiniband/verbs.h>

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		 struct ibv_qp_init_attr *created)
{
	__typeof__(&ibv_query_qp) real = dlvsym(RTLD_NEXT, "ibv_query_qp", "IBVERBS_1.1");
	int err = real(qp, attr, mask, created);

	attr->ah_attr = (struct ibv_ah_attr){ 0 };
	return err;
}
