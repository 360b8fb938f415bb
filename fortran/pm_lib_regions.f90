!> The region calls of the module pm_lib, which is the one to use.
!>
!> `stat` is optional, and is 0 or a negative PM_ERROR_*. A failure never stops the program.
!> Names go to C with their length, so they are never copied.
module pm_lib_regions
   use, intrinsic :: iso_c_binding, only: c_char, c_double, c_f_pointer, c_float, c_int, &
      c_long_long, c_null_char, c_ptr, c_size_t, c_sizeof
   use, intrinsic :: iso_fortran_env, only: real128
   use pm_lib_c
   implicit none
   private
   public :: pm_begin, pm_end, pm_add_work, pm_finish, pm_region_so_far, pm_region_settled
   public :: pm_pop, pm_range_begin, pm_range_end
   public :: pm_measure_begin, pm_measure_end, pm_measure_figures, pm_measure_path
   public :: pm_measure_json, pm_measure_free

   ! Those that end in _8 take the 64-bit `stat` of -fdefault-integer-8.
   interface pm_begin
      module procedure begin_4, begin_8
   end interface
   interface pm_end
      module procedure end_4, end_8
   end interface
   interface pm_pop
      module procedure pop_4, pop_8
   end interface
   interface pm_range_begin
      module procedure range_begin_4, range_begin_8
   end interface
   interface pm_range_end
      module procedure range_end_4, range_end_8
   end interface
   interface pm_finish
      module procedure finish_4, finish_8
   end interface
   interface pm_add_work
      module procedure work_4, work_8
   end interface
   interface pm_measure_end
      module procedure measure_end_4, measure_end_8
   end interface
   interface pm_measure_free
      module procedure measure_free_4, measure_free_8
   end interface
   interface pm_measure_path
      module procedure measure_path_4, measure_path_8
   end interface

contains

   subroutine begin_4(name, stat)
      character(*), intent(in) :: name
      integer(c_int), intent(out), optional :: stat
      call give(c_pm_begin_n(name, len_trim(name, c_size_t)), stat)
   end subroutine begin_4

   subroutine begin_8(name, stat)
      character(*), intent(in) :: name
      integer(c_long_long), intent(out) :: stat
      stat = c_pm_begin_n(name, len_trim(name, c_size_t))
   end subroutine begin_8

   subroutine end_4(name, stat)
      character(*), intent(in) :: name
      integer(c_int), intent(out), optional :: stat
      call give(c_pm_end_n(name, len_trim(name, c_size_t)), stat)
   end subroutine end_4

   subroutine end_8(name, stat)
      character(*), intent(in) :: name
      integer(c_long_long), intent(out) :: stat
      stat = c_pm_end_n(name, len_trim(name, c_size_t))
   end subroutine end_8

   subroutine pop_4(stat)
      integer(c_int), intent(out), optional :: stat
      call give(c_pm_pop(), stat)
   end subroutine pop_4

   subroutine pop_8(stat)
      integer(c_long_long), intent(out) :: stat
      stat = c_pm_pop()
   end subroutine pop_8

   !> The name may be left out, or blank, if the end gives one.
   subroutine range_begin_4(range, name, stat)
      integer(c_long_long), intent(out) :: range
      character(*), intent(in), optional :: name
      integer(c_int), intent(out), optional :: stat
      if (present(name)) then
         range = c_pm_range_begin_n(name, len_trim(name, c_size_t))
      else
         range = c_pm_range_begin_n(" ", 0_c_size_t)
      end if
      call give(merge(PM_OK, PM_ERROR_ARGUMENT, range /= 0), stat)
   end subroutine range_begin_4

   subroutine range_begin_8(range, name, stat)
      integer(c_long_long), intent(out) :: range
      character(*), intent(in), optional :: name
      integer(c_long_long), intent(out) :: stat
      integer(c_int) :: status
      call range_begin_4(range, name, status)
      stat = status
   end subroutine range_begin_8

   subroutine range_end_4(range, name, stat)
      integer(c_long_long), intent(in) :: range
      character(*), intent(in), optional :: name
      integer(c_int), intent(out), optional :: stat
      if (present(name)) then
         call give(c_pm_range_end_n(range, name, len_trim(name, c_size_t)), stat)
      else
         call give(c_pm_range_end_n(range, " ", 0_c_size_t), stat)
      end if
   end subroutine range_end_4

   subroutine range_end_8(range, name, stat)
      integer(c_long_long), intent(in) :: range
      character(*), intent(in), optional :: name
      integer(c_long_long), intent(out) :: stat
      integer(c_int) :: status
      call range_end_4(range, name, status)
      stat = status
   end subroutine range_end_8

   subroutine finish_4(stat)
      integer(c_int), intent(out), optional :: stat
      call give(c_pm_finish(), stat)
   end subroutine finish_4

   subroutine finish_8(stat)
      integer(c_long_long), intent(out) :: stat
      stat = c_pm_finish()
   end subroutine finish_8

   subroutine work_4(unit, amount, stat)
      character(*), intent(in) :: unit
      class(*), intent(in) :: amount
      integer(c_int), intent(out), optional :: stat
      call give(c_pm_add_work_n(unit, len_trim(unit, c_size_t), as_double(amount)), stat)
   end subroutine work_4

   subroutine work_8(unit, amount, stat)
      character(*), intent(in) :: unit
      class(*), intent(in) :: amount
      integer(c_long_long), intent(out) :: stat
      stat = c_pm_add_work_n(unit, len_trim(unit, c_size_t), as_double(amount))
   end subroutine work_8

   subroutine give(status, stat)
      integer(c_int), value :: status
      integer(c_int), intent(out), optional :: stat
      if (present(stat)) stat = status
   end subroutine give

   !> Work is counted in integers as often as in reals. Any other type is refused as negative.
   real(c_double) function as_double(amount)
      class(*), intent(in) :: amount
      ! What -fdefault-real-8 makes of 1d9. Where there is no such kind, real128 is negative.
      integer, parameter :: widest = max(real128, c_double)
      select type (amount)
      type is (real(c_double))
         as_double = amount
      type is (real(c_float))
         as_double = real(amount, c_double)
      type is (integer(c_int))
         as_double = real(amount, c_double)
      type is (integer(c_long_long))
         as_double = real(amount, c_double)
      class default
         as_double = -1
         select type (amount)
         type is (real(widest))
            as_double = real(amount, c_double)
         end select
      end select
   end function as_double

   !> The figures of the region at `path`, without waiting. Returns a status.
   integer(c_int) function pm_region_so_far(path, figures)
      character(*), intent(in) :: path
      type(pm_figures), intent(out) :: figures
      figures%size = c_sizeof(figures)
      pm_region_so_far = c_pm_region_so_far(trim(path)//c_null_char, figures)
   end function pm_region_so_far

   !> The same once the sensors have shown every call that has ended. Returns a status.
   integer(c_int) function pm_region_settled(path, figures)
      character(*), intent(in) :: path
      type(pm_figures), intent(out) :: figures
      figures%size = c_sizeof(figures)
      pm_region_settled = c_pm_region_settled(trim(path)//c_null_char, figures)
   end function pm_region_settled

   !> `measurement` is 0 at a failure.
   subroutine pm_measure_begin(measurement)
      integer(c_long_long), intent(out) :: measurement
      measurement = c_pm_measure_begin()
   end subroutine pm_measure_begin

   subroutine measure_end_4(measurement, stat)
      integer(c_long_long), intent(in) :: measurement
      integer(c_int), intent(out), optional :: stat
      call give(c_pm_measure_end(measurement), stat)
   end subroutine measure_end_4

   subroutine measure_end_8(measurement, stat)
      integer(c_long_long), intent(in) :: measurement
      integer(c_long_long), intent(out) :: stat
      stat = c_pm_measure_end(measurement)
   end subroutine measure_end_8

   subroutine measure_free_4(measurement, stat)
      integer(c_long_long), intent(in) :: measurement
      integer(c_int), intent(out), optional :: stat
      call give(c_pm_measure_free(measurement), stat)
   end subroutine measure_free_4

   subroutine measure_free_8(measurement, stat)
      integer(c_long_long), intent(in) :: measurement
      integer(c_long_long), intent(out) :: stat
      stat = c_pm_measure_free(measurement)
   end subroutine measure_free_8

   !> A blank `path` gives the figures of all of the measurement's time. Returns a status.
   integer(c_int) function pm_measure_figures(measurement, path, figures)
      integer(c_long_long), intent(in) :: measurement
      character(*), intent(in) :: path
      type(pm_figures), intent(out) :: figures
      figures%size = c_sizeof(figures)
      pm_measure_figures = c_pm_measure_figures(measurement, trim(path)//c_null_char, figures)
   end function pm_measure_figures

   !> Indices count from 0, as in C. The path is empty past the last region.
   function measure_path_4(measurement, index) result(path)
      integer(c_long_long), intent(in) :: measurement
      integer(c_int), intent(in) :: index
      character(:), allocatable :: path
      call copy_whole(c_pm_measure_path(measurement, index), path)
   end function measure_path_4

   function measure_path_8(measurement, index) result(path)
      integer(c_long_long), intent(in) :: measurement, index
      character(:), allocatable :: path
      integer(c_long_long), parameter :: most = huge(0_c_int)
      call copy_whole(c_pm_measure_path(measurement, int(max(-most, min(index, most)), c_int)), path)
   end function measure_path_8

   function pm_measure_json(measurement) result(json)
      integer(c_long_long), intent(in) :: measurement
      character(:), allocatable :: json
      call copy_whole(c_pm_measure_json(measurement), json)
   end function pm_measure_json

   subroutine copy_whole(address, text)
      type(c_ptr), intent(in) :: address
      character(:), allocatable, intent(out) :: text
      character(kind=c_char), pointer :: letters(:)
      integer :: length
      call c_f_pointer(address, letters, [huge(0_c_int)])
      length = 0
      do while (letters(length + 1) /= c_null_char)
         length = length + 1
      end do
      allocate (character(length) :: text)
      if (length > 0) text = transfer(letters(:length), text)
   end subroutine copy_whole
end module pm_lib_regions
