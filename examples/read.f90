! Measures a phase with pm_lib's classic calls.
!
!    gfortran read.f90 $(pkg-config --cflags --libs pmlib-fortran) && ./a.out
program read_energy
   use pm_lib
   implicit none
   integer, parameter :: i64 = selected_int_kind(18)
   type(pm_counter) :: counters(3) = [ &
      PM_COUNTER_FRESHNESS, &
      PM_COUNTER_ENERGY, &
      PM_COUNTER_ACCEL_ENERGY]
   integer(kind=i64) :: before(3), after(3), startup, start, finish, rate
   character(16) :: label
   integer :: nc, nc_after, i
   real :: seconds

   call pm_init
   if (pm_error_message() /= "") print "(a)", trim(pm_error_message())
   if (pm_get_num_opencounters() == 0) stop 1

   startup = pm_get_startup()
   nc = pm_get_counters(3, counters, before, 1)
   call system_clock(start, rate)
   do  ! Put your own work here.
      call system_clock(finish)
      if (finish - start >= 2*rate) exit
   end do
   nc_after = pm_get_counters(3, counters, after, 1)
   seconds = real(finish - start)/real(rate)

   if (nc_after /= nc .or. nc < 2) then
      print "(2a)", "The phase was not measured: ", trim(pm_error_message())
   else if (pm_get_startup() /= startup) then
      print "(a)", "The phase was not measured: the counters were reset or stood still."
   else
      do i = 2, nc
         call pm_get_counter_label(counters(i), label)
         print "(2a, i0, a, f0.2, a, f0.1, a)", trim(label), ": ", after(i) - before(i), " J in ", &
            seconds, " s, ", real(after(i) - before(i))/seconds, " W"
      end do
   end if
   call pm_close
end program read_energy
