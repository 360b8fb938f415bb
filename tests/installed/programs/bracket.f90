! Brackets three seconds with two calls of pm_get_counters, and prints a line for each:
! freshness, energy, power, and the accelerators' energy.
program bracket
   use, intrinsic :: iso_c_binding, only: c_int
   use pm_lib
   implicit none
   interface
      integer(c_int) function c_sleep(seconds) bind(c, name="sleep")
         import :: c_int
         integer(c_int), value :: seconds
      end function c_sleep
   end interface
   type(pm_counter), parameter :: counters(4) = [PM_COUNTER_FRESHNESS, PM_COUNTER_ENERGY, &
      PM_COUNTER_POWER, PM_COUNTER_ACCEL_ENERGY]

   call pm_init
   ! The recording's first row stands still for longer than the rest.
   if (c_sleep(1_c_int) /= 0) error stop "woken early"
   call print_counters
   if (c_sleep(3_c_int) /= 0) error stop "woken early"
   call print_counters
   call pm_close

contains

   subroutine print_counters
      integer(pm_i64) :: values(size(counters))
      if (pm_get_counters(size(counters), counters, values, 1) /= size(counters)) then
         print *, trim(pm_error_message())
         error stop
      end if
      print *, values
   end subroutine print_counters
end program bracket
