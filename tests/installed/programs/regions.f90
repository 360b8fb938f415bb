! Names with trailing blanks, work of every type, and `stat` of the default kind or left out.
program regions
   use, intrinsic :: iso_fortran_env, only: int64, real64, real128
   use pm_lib
   implicit none
   integer, parameter :: widest = max(real64, real128)
   character(30) :: name = "step"
   type(pm_figures) :: figures
   integer :: i, stat
   integer(pm_i64) :: timer, part

   do i = 1, 3
      call pm_begin(name)
      call pm_begin("halo swap", stat)
      if (stat /= PM_OK) error stop "begin"
      call pm_add_work("site  ", 1)
      call pm_add_work("site", 10_int64)
      call pm_add_work("site", 100.0)
      call pm_add_work("site", 1000.0_real64, stat=stat)
      if (stat /= PM_OK) error stop "work"
      call pm_add_work("site", 1e4_widest)
      call pm_add_work("site", "many", stat)
      if (stat /= PM_ERROR_ARGUMENT) error stop "work that is no number"
      call pm_end(name, stat)
      if (stat /= PM_ERROR_NESTING) error stop "the wrong end"
      call pm_end("halo swap   ")
      call pm_end("step")
   end do
   call pm_range_begin(timer)
   call pm_range_end(timer, "advect  ", stat)
   if (stat /= PM_OK) error stop "a name at the end"
   call pm_range_begin(timer, "advect", stat)
   call pm_range_end(timer, stat=stat)
   if (stat /= PM_OK) error stop "a name at the begin"
   call pm_measure_begin(part)
   call pm_begin("popped")
   call pm_pop(stat)
   if (stat /= PM_OK) error stop "pop"
   call pm_measure_end(part, stat)
   if (stat /= PM_OK) error stop "a measurement's end"
   if (pm_measure_path(part, 0) /= "popped") error stop "its path"
   if (len(pm_measure_path(part, 1)) /= 0) error stop "the end of its paths"
   if (index(pm_measure_json(part), '"path": "popped"') == 0) error stop "its JSON"
   stat = pm_measure_figures(part, "popped ", figures)
   if (figures%calls /= 1) error stop "its figures"
   call pm_measure_free(part)
   call pm_begin("   ", stat)
   if (stat /= PM_ERROR_ARGUMENT) error stop "a blank name"
   stat = pm_region_settled("step/halo swap ", figures)
   if (figures%calls /= 3 .or. iand(figures%flags, PM_FLAG_SIMULATED) == 0) error stop "figures"
   call pm_finish
   call pm_finish(stat)
   if (stat /= PM_ERROR_FINISHED) error stop "a second finish"
end program regions
