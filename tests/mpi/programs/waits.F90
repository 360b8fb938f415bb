! Knows nothing of pmlib. It makes blocking calls on two ranks, in the BINDING given.
program waits
#if BINDING == 2008
   use mpi_f08
#elif BINDING == 90
   use mpi
#endif
   implicit none
#if BINDING == 77
   include "mpif.h"
#endif
   integer :: rank, error, pass, sum, theirs

   call MPI_Init(error)
   call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
   do pass = 1, 3
      call MPI_Barrier(MPI_COMM_WORLD, error)
   end do
   call MPI_Allreduce(rank + 1, sum, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
   call MPI_Sendrecv(rank, 1, MPI_INTEGER, 1 - rank, 5, theirs, 1, MPI_INTEGER, 1 - rank, 5, &
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
   if (error /= 0 .or. sum /= 3 .or. theirs /= 1 - rank) error stop "an argument was lost"
   call MPI_Finalize(error)
end program waits
