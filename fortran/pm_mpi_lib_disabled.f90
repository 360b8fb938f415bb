!> The module pm_mpi_lib with calls that do nothing. It needs neither pmlib nor MPI.
module pm_mpi_lib
   use, intrinsic :: iso_c_binding, only: c_int
   implicit none
   private
   public :: pm_mpi_start, pm_mpi_finish, pm_mpi_initialise, pm_mpi_record, pm_mpi_finalise

contains

   integer(c_int) function pm_mpi_start(comm)
      class(*), intent(in) :: comm
      associate (unused => comm)
      end associate
      pm_mpi_start = 0
   end function pm_mpi_start

   integer(c_int) function pm_mpi_finish()
      pm_mpi_finish = 0
   end function pm_mpi_finish

   subroutine pm_mpi_initialise(log_path)
      character(*), intent(in) :: log_path
      associate (unused => log_path)
      end associate
   end subroutine pm_mpi_initialise

   integer(c_int) function pm_mpi_record(step, substep, initial_sync, initial_rec)
      class(*), intent(in) :: step, substep, initial_sync, initial_rec
      associate (a => step, b => substep, c => initial_sync, d => initial_rec)
      end associate
      pm_mpi_record = 0
   end function pm_mpi_record

   subroutine pm_mpi_finalise()
   end subroutine pm_mpi_finalise
end module pm_mpi_lib
