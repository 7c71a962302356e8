// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Noticing mlx5's ways around libibverbs, so that a report can say what it lacks. */
#include <infiniband/mlx5dv.h>

#include "verbs/trace/tracer.h"

#define REAL_MLX5(name, version) REAL_IN("libmlx5.so.1", name, version)

/* The firmware's commands, whose first two bytes say which. */
#define CREATE_QP 0x500
#define CREATE_DCT 0x710

static void note_bypass(enum rscope_trace_gap gap)
{
	lock_records();
	note_gap(gap);
	unlock_records();
}

struct mlx5dv_devx_obj *mlx5dv_devx_obj_create(struct ibv_context *context, const void *in,
					       size_t in_bytes, void *out, size_t out_bytes)
{
	__auto_type real = REAL_MLX5(mlx5dv_devx_obj_create, "MLX5_1.7");
	const __u8 *command = in;
	struct mlx5dv_devx_obj *object;
	int opcode;

	if (!real) {
		errno = EOPNOTSUPP;
		return NULL;
	}
	object = real(context, in, in_bytes, out, out_bytes);
	opcode = object ? command[0] << 8 | command[1] : 0;
	if (opcode == CREATE_QP || opcode == CREATE_DCT)
		note_bypass(RSCOPE_GAP_DEVX);
	return object;
}

/* It hands over the queues' memory, for the program to post and poll there itself. */
int mlx5dv_init_obj(struct mlx5dv_obj *object, uint64_t types)
{
	__auto_type real = REAL_MLX5(mlx5dv_init_obj, "MLX5_1.2");
	int err = real ? real(object, types) : EOPNOTSUPP;

	if (!err && types & MLX5DV_OBJ_QP)
		note_bypass(RSCOPE_GAP_DIRECT);
	return err;
}
