! The flop per joule of each phase of a heat equation on a ring of ranks.
!
!    mpif90 -O2 flops_mpi.f90 $(pkg-config --cflags --libs pmlib-mpi) -o flops_mpi
!    mpirun -n 4 ./flops_mpi [STEPS]
!
! Where no sensor is readable, PMLIB_BACKENDS=sim gives a simulated node.
program flops_mpi
   use, intrinsic :: iso_fortran_env, only: error_unit, real64
   use mpi_f08
   use pm_lib
   use pm_mpi_lib
   implicit none

   integer, parameter :: cells = 1000000, sweeps = 100
   real(real64), allocatable :: heat(:), next(:)
   real(real64) :: release
   integer :: rank, ranks, step, steps, cell, status
   character(20) :: argument

   call MPI_Init()
   call MPI_Comm_rank(MPI_COMM_WORLD, rank)
   call MPI_Comm_size(MPI_COMM_WORLD, ranks)
   call get_command_argument(1, argument)
   read (argument, *, iostat=status) steps
   if (status /= 0) steps = 10
   call check(pm_mpi_start(MPI_COMM_WORLD))

   allocate (heat(0:cells + 1), next(cells))
   do cell = 0, cells + 1
      heat(cell) = real(mod(cell, 100), real64)/100
   end do
   do step = 1, steps
      call diffuse()
      call react()
   end do

   call check(pm_mpi_finish())
   if (rank == 0) print "(a, f8.5)", "Mean heat on rank 0:", sum(heat(1:cells))/cells
   call MPI_Finalize()

contains

   ! Few operations for each value fetched, so memory limits it.
   subroutine diffuse()
      integer :: sweep
      call pm_begin("diffuse")
      do sweep = 1, sweeps
         call swap_edges()
         next = 0.5_real64*heat(1:cells) + 0.25_real64*(heat(0:cells - 1) + heat(2:cells + 1))
         heat(1:cells) = next
      end do
      ! Each rank adds its own work, and the report sums them.
      call pm_add_work("flop", 4.0_real64*cells*sweeps)
      call pm_end("diffuse")
   end subroutine diffuse

   ! Many operations for each value fetched.
   subroutine react()
      integer :: term
      call pm_begin("react")
      do cell = 1, cells
         release = 0
         do term = 1, sweeps
            release = release*heat(cell) + 1e-6_real64
         end do
         heat(cell) = heat(cell) + release
      end do
      call pm_add_work("flop", (2.0_real64*sweeps + 1)*cells)
      call pm_end("react")
   end subroutine react

   subroutine swap_edges()
      integer :: left, right
      left = modulo(rank - 1, ranks)
      right = modulo(rank + 1, ranks)
      call MPI_Sendrecv(heat(1), 1, MPI_DOUBLE_PRECISION, left, 0, &
                        heat(cells + 1), 1, MPI_DOUBLE_PRECISION, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
      call MPI_Sendrecv(heat(cells), 1, MPI_DOUBLE_PRECISION, right, 0, &
                        heat(0), 1, MPI_DOUBLE_PRECISION, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
   end subroutine swap_edges

   ! All ranks get the same status. Failing to measure is no reason to stop the job.
   subroutine check(outcome)
      integer, intent(in) :: outcome
      if (outcome /= PM_OK .and. rank == 0) write (error_unit, "(2a)") "pmlib: ", pm_error_message()
   end subroutine check
end program flops_mpi
