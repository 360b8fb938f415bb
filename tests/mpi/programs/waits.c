/* Knows nothing of pmlib. Rank 1 computes for 1.5 s before its first blocking call,
 * while rank 0 waits for it. Built as a library, it is for a program that loads MPI late. */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    int rank, sum = 0, theirs = -1;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (double end = MPI_Wtime() + 1.5; rank == 1 && MPI_Wtime() < end;) {}
    for (int pass = 0; pass < 3; pass++)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 5, &theirs, 1, MPI_INT, 1 - rank, 5, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    return MPI_Finalize() || sum != 1 || theirs != 1 - rank;
}
