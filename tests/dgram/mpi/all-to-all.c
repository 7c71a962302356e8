// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * all-to-all BYTES ROUNDS prints the seconds that the rounds took, and the mean of the ranks' own
 * memory in kB. It then waits for a line, so that the kernel's share can be read meanwhile.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long anonymous_kb(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];
	long kb = 0;

	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, "RssAnon:", 8))
			kb = strtol(line + 8, NULL, 10);
	if (status)
		fclose(status);
	return kb;
}

/* Not MPI_Alltoall(), which would pass small messages on through other ranks. */
static void exchange(const char *sent, char *got, int bytes, int rank, int ranks,
		     MPI_Request *requests)
{
	int count = 0;

	for (int step = 1; step < ranks; step++) {
		int from = (rank + ranks - step) % ranks;

		MPI_Irecv(got + (size_t)from * bytes, bytes, MPI_BYTE, from, 0, MPI_COMM_WORLD,
			  &requests[count++]);
	}
	for (int step = 1; step < ranks; step++)
		MPI_Isend(sent, bytes, MPI_BYTE, (rank + step) % ranks, 0, MPI_COMM_WORLD,
			  &requests[count++]);
	MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv)
{
	long bytes = argc == 3 ? strtol(argv[1], NULL, 0) : 0, rounds, kb, all_kb = 0;
	MPI_Request *requests;
	double began, seconds;
	int rank, ranks;
	char *buffers;

	if (bytes <= 0)
		return 2;
	rounds = strtol(argv[2], NULL, 0);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	buffers = malloc((ranks + 1) * bytes);
	requests = calloc(2L * ranks, sizeof(MPI_Request));
	if (!buffers || !requests)
		abort();
	memset(buffers, 1, (ranks + 1) * bytes);
	/* The first round makes TCP's connections, and is not timed. */
	if (rounds) {
		exchange(buffers, buffers + bytes, (int)bytes, rank, ranks, requests);
		MPI_Barrier(MPI_COMM_WORLD);
	}
	began = MPI_Wtime();
	for (long round = 0; round < rounds; round++)
		exchange(buffers, buffers + bytes, (int)bytes, rank, ranks, requests);
	MPI_Barrier(MPI_COMM_WORLD);
	seconds = MPI_Wtime() - began;
	kb = anonymous_kb();
	MPI_Reduce(&kb, &all_kb, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
	if (!rank) {
		printf("%f %ld\n", seconds, all_kb / ranks);
		fflush(stdout);
		getchar();
	}
	MPI_Barrier(MPI_COMM_WORLD);
	free(buffers);
	free(requests);
	return MPI_Finalize();
}
