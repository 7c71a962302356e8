// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Two ranks make the persistent sends that Open MPI 4 gets wrong by itself, and check them. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#define RANKS 2
#define SHARE 3000
#define SKIPPED 4
#define STARTS 3

static int space[SKIPPED + RANKS * SHARE], got[RANKS * SHARE], rank, other, generation, wrong;

static int value(int sender, int index)
{
	return generation * 100000 + sender * 10000 + index;
}

static void refill(void)
{
	generation++;
	for (int i = 0; i < SKIPPED + RANKS * SHARE; i++)
		space[i] = value(rank, i - SKIPPED);
	memset(got, 0, sizeof(got));
}

static void check(const char *call, const int *values, int first)
{
	int before = wrong;

	for (int i = 0; i < SHARE; i++)
		wrong += values[i] != value(other, first + i);
	if (wrong > before)
		printf("%s gave %d for %d\n", call, values[0], value(other, first));
}

static void start_and_check(const char *call, MPI_Request *request)
{
	for (int i = 0; i < STARTS; i++) {
		refill();
		MPI_Start(request);
		MPI_Recv(got, SHARE, MPI_INT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Wait(request, MPI_STATUS_IGNORE); /* NOLINT(*MPI-Checker): it knows no starts */
		check(call, got, 0);
	}
	MPI_Request_free(request);
}

/* From @base, the type has the first @ints of what is meant to be sent. */
static MPI_Datatype type_from(const void *base, int ints)
{
	MPI_Aint offset = (MPI_Aint)&space[SKIPPED] - (MPI_Aint)base;
	MPI_Datatype type;

	MPI_Type_create_hindexed_block(1, ints, &offset, MPI_INT, &type);
	MPI_Type_commit(&type);
	return type;
}

static void send_from(const void *base)
{
	MPI_Datatype type = type_from(base, SHARE / 2);
	MPI_Request standard, synchronous;

	MPI_Send_init(base, 2, type, other, 0, MPI_COMM_WORLD, &standard);
	MPI_Ssend_init(base, 2, type, other, 0, MPI_COMM_WORLD, &synchronous);
	MPI_Type_free(&type);
	start_and_check("MPI_Send_init", &standard);
	start_and_check("MPI_Ssend_init", &synchronous);
}

static void exchange_from(const void *base)
{
	const int ones[] = { 1, 1 }, shares[] = { SHARE, SHARE }, steps[] = { 0, 1 };
	const int places[] = { 0, SHARE }, bytes[] = { 0, SHARE * sizeof(int) };
	MPI_Datatype type = type_from(base, SHARE);

	refill();
	MPI_Alltoall(base, 1, type, got, SHARE, MPI_INT, MPI_COMM_WORLD);
	check("MPI_Alltoall", &got[places[other]], places[rank]);
	refill();
	MPI_Alltoallv(base, ones, steps, type, got, shares, places, MPI_INT, MPI_COMM_WORLD);
	check("MPI_Alltoallv", &got[places[other]], places[rank]);
	refill();
	MPI_Alltoallw(base, ones, bytes, (MPI_Datatype[]){ type, type }, got, shares, bytes,
		      (MPI_Datatype[]){ MPI_INT, MPI_INT }, MPI_COMM_WORLD);
	check("MPI_Alltoallw", &got[places[other]], places[rank]);
	MPI_Type_free(&type);
}

static void send_buffered(void)
{
	static char room[STARTS * (SHARE * sizeof(int) + MPI_BSEND_OVERHEAD)];
	MPI_Request request;

	MPI_Buffer_attach(room, sizeof(room));
	if (MPI_Bsend_init(&space[SKIPPED], SHARE, MPI_INT, other, 0, MPI_COMM_WORLD, &request) ==
	    MPI_ERR_UNSUPPORTED_OPERATION)
		puts("MPI_Bsend_init is refused");
	else
		start_and_check("MPI_Bsend_init", &request);
}

int main(int argc, char **argv)
{
	const void *bases[] = { space, &space[SKIPPED], &space[SKIPPED + 7], MPI_BOTTOM };
	int all_wrong = -1;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	other = !rank;
	for (size_t i = 0; i < sizeof(bases) / sizeof(*bases); i++) {
		send_from(bases[i]);
		exchange_from(bases[i]);
	}
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	send_buffered();
	MPI_Reduce(&wrong, &all_wrong, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
	if (!rank)
		printf("%d ranks, %d wrong values\n", RANKS, all_wrong);
	return MPI_Finalize();
}
