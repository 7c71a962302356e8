// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* As much of libmlx5 as makes a DevX object. */
#include <infiniband/mlx5dv.h>

struct mlx5dv_devx_obj *mlx5dv_devx_obj_create(struct ibv_context *context, const void *in,
					       size_t in_bytes, void *out, size_t out_bytes)
{
	return out;
}
