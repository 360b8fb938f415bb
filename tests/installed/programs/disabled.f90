! The same in Fortran.
program disabled
   use, intrinsic :: ieee_arithmetic, only: ieee_is_nan
   use pm_lib
   implicit none
   type(pm_figures) :: figures
   integer(pm_i64) :: timer
   integer :: stat

   call pm_init
   if (pm_get_energy() /= 0) error stop "energy"
   call pm_begin("step", stat)
   call pm_add_work("site", 1)
   call pm_range_begin(timer, stat=stat)
   if (stat /= PM_OK) error stop "range"
   call pm_range_end(timer, "halo")
   call pm_pop
   if (pm_region_so_far("step", figures) /= PM_ERROR_UNKNOWN_VALUE) error stop "status"
   if (.not. ieee_is_nan(figures%joules)) error stop "joules"
   call pm_finish(stat)
   if (stat /= PM_OK) error stop "finish"
end program disabled
