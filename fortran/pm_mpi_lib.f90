!> pmlib under MPI: one report for the whole job. Standard Fortran 2008.
!>
!>    status = pm_mpi_start(MPI_COMM_WORLD)
!>    ! ... regions, from the module pm_lib ...
!>    status = pm_mpi_finish()
!>
!> The calls are those of pm_mpi_lib.h. It uses no module of MPI's, so any Fortran compiler builds it.
module pm_mpi_lib
   use, intrinsic :: iso_c_binding, only: c_char, c_int, c_long_long, c_null_char
   implicit none
   private

   public :: pm_mpi_start, pm_mpi_finish, pm_mpi_initialise, pm_mpi_record, pm_mpi_finalise

   !> The MPI standard fixes this definition, and equal bind(c) types are one type.
   type, bind(c) :: MPI_Comm
      integer(c_int) :: MPI_VAL
   end type MPI_Comm

   interface pm_mpi_start
      module procedure start_4, start_8, start_f08
   end interface
   interface pm_mpi_record
      module procedure record_4, record_8
   end interface

   interface
      integer(c_int) function c_start(comm) bind(c, name="pm_internal_start_fortran")
         import :: c_int, c_long_long
         integer(c_long_long), value :: comm
      end function c_start
      integer(c_int) function c_finish() bind(c, name="pm_mpi_finish")
         import :: c_int
      end function c_finish
      subroutine c_initialise(log_path) bind(c, name="pm_mpi_initialise")
         import :: c_char
         character(kind=c_char), intent(in) :: log_path(*)
      end subroutine c_initialise
      integer(c_int) function c_record(step, substep, sync, rec) bind(c, name="pm_mpi_record")
         import :: c_int
         integer(c_int), value :: step, substep, sync, rec
      end function c_record
      subroutine c_finalise() bind(c, name="pm_mpi_finalise")
      end subroutine c_finalise
   end interface

contains

   integer(c_int) function start_8(comm)
      integer(c_long_long), intent(in) :: comm
      start_8 = c_start(comm)
   end function start_8

   integer(c_int) function start_4(comm)
      integer(c_int), intent(in) :: comm
      start_4 = c_start(int(comm, c_long_long))
   end function start_4

   integer(c_int) function start_f08(comm)
      type(MPI_Comm), intent(in) :: comm
      start_f08 = start_4(comm%MPI_VAL)
   end function start_f08

   integer(c_int) function pm_mpi_finish()
      pm_mpi_finish = c_finish()
   end function pm_mpi_finish

   !> The path ends at a CHAR(0), or else before its trailing blanks.
   subroutine pm_mpi_initialise(log_path)
      character(*), intent(in) :: log_path
      call c_initialise(trim(log_path)//c_null_char)
   end subroutine pm_mpi_initialise

   integer(c_int) function record_4(step, substep, initial_sync, initial_rec)
      integer(c_int), intent(in) :: step, substep, initial_sync, initial_rec
      record_4 = c_record(step, substep, initial_sync, initial_rec)
   end function record_4

   integer(c_int) function record_8(step, substep, initial_sync, initial_rec)
      integer(c_long_long), intent(in) :: step, substep, initial_sync, initial_rec
      record_8 = c_record(int(step, c_int), int(substep, c_int), int(initial_sync, c_int), &
                          int(initial_rec, c_int))
   end function record_8

   subroutine pm_mpi_finalise()
      call c_finalise()
   end subroutine pm_mpi_finalise
end module pm_mpi_lib
