! Both interfaces, with integer handles and default integers of any size.
program integer_handles
   use, intrinsic :: iso_c_binding, only: c_int
   use mpi, only: MPI_COMM_WORLD, MPI_Finalize, MPI_Init
   use pm_lib
   use pm_mpi_lib
   implicit none
   integer(c_int) :: error
   integer :: comm
   character(1000) :: log_path

   call get_command_argument(1, log_path)
   comm = MPI_COMM_WORLD
   if (pm_mpi_start(comm) /= PM_ERROR_NOT_OPEN) error stop "started before MPI_Init"
   call MPI_Init(error)
   if (pm_mpi_start(comm) /= PM_OK) error stop "did not start"

   call pm_begin("logged")
   call pm_mpi_initialise(trim(log_path)//CHAR(0))
   if (pm_mpi_record(7, 2, 1, 0) /= 0) error stop "did not record"
   call pm_mpi_finalise()
   call pm_mpi_initialise(log_path)
   call pm_mpi_finalise()
   call pm_end("logged")

   if (pm_mpi_finish() /= PM_OK) error stop "did not finish"
   call MPI_Finalize(error)
end program integer_handles
