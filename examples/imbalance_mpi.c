/* What does load imbalance cost? Later ranks get more work, so earlier ones wait for them at every
 * step, and the report's `step/wait` is the energy of that waiting.
 *
 *    mpicc -O2 imbalance_mpi.c $(pkg-config --cflags --libs pmlib-mpi) -o imbalance_mpi
 *    mpirun -n 4 ./imbalance_mpi [STEPS]
 */
#include <mpi.h>
#include <pm_lib.h>
#include <pm_mpi_lib.h>
#include <stdlib.h>

/* Stands for a solver's step. */
static double compute(double seconds)
{
    double x = 0.5;
    for (double until = MPI_Wtime() + seconds; MPI_Wtime() < until;)
        for (int i = 0; i < 1000; i++)
            x = 3.9 * x * (1 - x);
    return x;
}

int main(int argc, char **argv)
{
    int rank, ranks, steps = argc > 1 ? atoi(argv[1]) : 60;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    pm_mpi_start(MPI_COMM_WORLD);

    for (int step = 0; step < steps; step++) {
        double difficulty = 0.5 + rand() / (double)RAND_MAX, residual;
        pm_begin("step");
        pm_begin("compute");
        residual = compute(0.3 * difficulty * (rank + 1) / ranks);
        pm_end("compute");
        pm_begin("wait");
        MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        pm_end("wait");
        pm_end("step");
    }

    pm_mpi_finish();
    MPI_Finalize();
    return 0;
}
