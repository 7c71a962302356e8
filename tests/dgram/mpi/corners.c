// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Two or more ranks try what a transport most often gets wrong, and check each result. */
#include <mpi.h>
#include <stdio.h>

#define LARGE (1 << 18)
#define SWAPS 20
#define INCAST_MESSAGES 10

static int sent[LARGE], got[LARGE], rank, ranks, next, previous, wrong;

static void count_with_compare_and_swap(void)
{
	int counter = 0, seen = 0;
	MPI_Win window;

	MPI_Win_create(&counter, sizeof(counter), sizeof(counter), MPI_INFO_NULL, MPI_COMM_WORLD,
		       &window);
	for (int done = 0; done < SWAPS;) {
		int expected = seen, more = seen + 1;

		MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
		MPI_Compare_and_swap(&more, &expected, &seen, MPI_INT, 0, 0, window);
		MPI_Win_unlock(0, window);
		done += seen == expected;
	}
	MPI_Win_free(&window);
	wrong += !rank && counter != ranks * SWAPS;
}

static void probe_truncate_and_cancel(int count)
{
	MPI_Request request;
	MPI_Status status;
	int flag;

	MPI_Isend(sent, count, MPI_INT, next, 1, MPI_COMM_WORLD, &request);
	MPI_Probe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &status);
	MPI_Get_count(&status, MPI_INT, &flag);
	wrong += flag != count || status.MPI_SOURCE != previous;
	got[0] = got[1] = -1;
	wrong +=
		MPI_Recv(got, 1, MPI_INT, previous, 1, MPI_COMM_WORLD, &status) != MPI_ERR_TRUNCATE;
	wrong += got[0] != previous || got[1] != -1;
	MPI_Wait(&request, MPI_STATUS_IGNORE);

	MPI_Irecv(got, count, MPI_INT, previous, 2, MPI_COMM_WORLD, &request);
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	MPI_Test_cancelled(&status, &flag);
	wrong += !flag;
}

/* All send to one at once. Each sender's messages must come in order. */
static void incast(void)
{
	int expected[64] = { 0 };
	MPI_Status status;

	for (int i = 0; rank && i < INCAST_MESSAGES; i++)
		MPI_Send(sent, i % 2 ? LARGE : 1000, MPI_INT, 0, 10 + i, MPI_COMM_WORLD);
	for (int i = 0; !rank && i < (ranks - 1) * INCAST_MESSAGES; i++) {
		int count;

		MPI_Recv(got, LARGE, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
		MPI_Get_count(&status, MPI_INT, &count);
		wrong += status.MPI_TAG != 10 + expected[status.MPI_SOURCE % 64]++;
		for (int j = 0; j < count; j++)
			wrong += got[j] != status.MPI_SOURCE + j;
	}
}

int main(int argc, char **argv)
{
	int all_wrong = -1;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	next = (rank + 1) % ranks;
	previous = (rank + ranks - 1) % ranks;
	for (int i = 0; i < LARGE; i++)
		sent[i] = rank + i;
	count_with_compare_and_swap();
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	probe_truncate_and_cancel(2);
	probe_truncate_and_cancel(LARGE);
	MPI_Barrier(MPI_COMM_WORLD);
	incast();
	MPI_Reduce(&wrong, &all_wrong, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
	if (!rank)
		printf("%d ranks, %d wrong values\n", ranks, all_wrong);
	return MPI_Finalize();
}
