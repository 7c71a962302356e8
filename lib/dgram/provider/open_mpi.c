// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Over any MTL, Open MPI 4 gets two kinds of persistent send wrong, and reports success. A provider
 * is only handed the wrong bytes, so we step in where such sends are made: in the table of the PML,
 * as Open MPI's own monitors do. Its collectives and its Fortran bindings go through there too.
 */
#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "dgram/provider/provider.h"

/* From Open MPI 4's ABI, so that we build and run without it. */
#define OPEN_MPI_MAX_VERSION_BYTES 256
#define OPEN_MPI_ERR_UNSUPPORTED_OPERATION 52
#define OPEN_MPI_SEND_BUFFERED 2

typedef int open_mpi_isend_init(const void *buffer, size_t count, void *type, int rank, int tag,
				int mode, void *communicator, void **request);

/* The start of mca_pml_base_module_1_0_1_t. */
struct open_mpi_pml {
	void (*before[9])(void);
	open_mpi_isend_init *isend_init;
};

static open_mpi_isend_init *make_send;

static struct {
	int (*get_true_extent)(void *type, ptrdiff_t *lower_bound, ptrdiff_t *extent);
	int (*create_hindexed_block)(int blocks, int length, const ptrdiff_t *offsets, void *old,
				     void **type);
	int (*commit)(void **type);
	int (*free)(void **type);
} types;

static int make_sound_send(const void *buffer, size_t count, void *type, int rank, int tag,
			   int mode, void *communicator, void **request)
{
	ptrdiff_t first, extent;
	void *moved;
	int err;

	/* Each later start would send what the first did. */
	if (mode == OPEN_MPI_SEND_BUFFERED) {
		fputs("diwarp: Open MPI 4 would send stale data for MPI_Bsend_init. Use MPI_Ibsend, "
		      "or '--mca pml ob1'.\n",
		      stderr);
		return OPEN_MPI_ERR_UNSUPPORTED_OPERATION;
	}
	err = types.get_true_extent(type, &first, &extent);
	if (err)
		return err;
	if (!first || extent <= 0 || !count)
		return make_send(buffer, count, type, rank, tag, mode, communicator, request);
	/* Before 4.1.6, contiguous data is taken to start at the buffer. So make that true. */
	err = types.create_hindexed_block(1, (int)count, &(ptrdiff_t){ -first }, type, &moved);
	if (err)
		return err;
	err = types.commit(&moved);
	if (!err)
		err = make_send((const char *)buffer + first, 1, moved, rank, tag, mode,
				communicator, request);
	types.free(&moved);
	return err;
}

static void *find(const char *name)
{
	return dlsym(RTLD_DEFAULT, name);
}

static bool is_version_4(void)
{
	int (*get_version)(char *text, int *length) = find("PMPI_Get_library_version");
	char text[OPEN_MPI_MAX_VERSION_BYTES];

	return get_version && !get_version(text, &(int){ 0 }) &&
	       strstr(text, "Open MPI v4.") == text;
}

void diwarp_mend_open_mpi(void)
{
	struct open_mpi_pml *pml = find("mca_pml");
	void *const *mtl = find("ompi_mtl");

	if (make_send || !pml || !mtl || !*mtl || !is_version_4() || !pml->isend_init)
		return;
	types.get_true_extent = find("PMPI_Type_get_true_extent");
	types.create_hindexed_block = find("PMPI_Type_create_hindexed_block");
	types.commit = find("PMPI_Type_commit");
	types.free = find("PMPI_Type_free");
	make_send = pml->isend_init;
	pml->isend_init = make_sound_send;
}
