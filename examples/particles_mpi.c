/* The program of docs/tutorial.md: particles that attract each other. It knows nothing of pmlib.
 *
 *    mpicc -O2 particles_mpi.c -o particles -lm
 *    mpirun -n 2 ./particles [blocks|cyclic]
 *
 * Each pair is worked out once, by the owner of the later particle, so later particles cost more.
 * `blocks`, the default, gives each rank one run of particles. `cyclic` deals them out in turn.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { PARTICLES = 12000, STEPS = 8 };

static double position[PARTICLES], velocity[PARTICLES], force[PARTICLES];

static void add_forces_of(int i)
{
    for (int j = 0; j < i; j++) {
        double distance = position[j] - position[i], softened = distance * distance + 1;
        double pull = distance / (softened * sqrt(softened));
        force[i] += pull;
        force[j] -= pull;
    }
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int is_cyclic = argc > 1 && strcmp(argv[1], "cyclic") == 0;

    for (int i = 0; i < PARTICLES; i++)
        position[i] = i;
    for (int step = 0; step < STEPS; step++) {
        memset(force, 0, sizeof force);
        for (int i = 0; i < PARTICLES; i++) {
            int owner = is_cyclic ? i % ranks : i * ranks / PARTICLES;
            if (owner == rank)
                add_forces_of(i);
        }
        MPI_Allreduce(MPI_IN_PLACE, force, PARTICLES, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        for (int i = 0; i < PARTICLES; i++) {
            velocity[i] += 0.1 * force[i];
            position[i] += 0.1 * velocity[i];
        }
    }

    if (rank == 0)
        printf("The first particle ends at %.6f\n", position[0]);
    MPI_Finalize();
    return 0;
}
