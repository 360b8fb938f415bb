! On the Cray node of `CRAY_WITH_CARDS`: every reading call of the module gives its own counter.
program every_read
   use, intrinsic :: iso_fortran_env, only: i64 => int64, int32
   use pm_lib
   implicit none
   type(pm_counter), parameter :: all(8) = [PM_COUNTER_FRESHNESS, PM_COUNTER_POWER, &
      PM_COUNTER_ENERGY, PM_COUNTER_ACCEL_POWER, PM_COUNTER_ACCEL_ENERGY, PM_COUNTER_STARTUP, &
      PM_COUNTER_POWER_CAP, PM_COUNTER_ACCEL_POWER_CAP]
   integer(i64), parameter :: truth(8) = [5_i64, 724_i64, 12044825101_i64, 30_i64, 3000_i64, &
      1778580757634187_i64, 2894_i64, 1100_i64]
   integer(i64) :: values(PM_NCOUNTERS)
   character(20) :: label
   type(pm_counter_info) :: info
   type(pm_reading) :: readings(2)
   type(pm_snapshot) :: snapshot
   integer :: indices(2)

   call check(pm_get_energy() == 0, "no energy before init")
   call check(index(pm_error_message(), "pm_init") > 0, "the message")
   call pm_init(counters=[PM_COUNTER_ENERGY])
   call check(pm_get_num_opencounters() == 2, "two are open")
   call pm_close
   call pm_init

   call check(pm_get_counters(8, all, values, 1) == 8, "all are read")
   call check(count(values == truth) == 8, "their values")
   call check(pm_get_counters(4_int32, all(8:1:-2), values, 0_i64) == 4, "a section")
   call check(count(values(1:4) == truth(8:1:-2)) == 4, "the section's values")
   call check(pm_get_counters(99_i64, all, values(1:2), 1_int32) == 2, "a short array")
   call check(pm_get_counters_firstn(PM_NCOUNTERS, values, 1) == 8, "the first n")
   call check(count(values == truth) == 8, "the first n values")
   call check(pm_get_freshness() == truth(1), "freshness")
   call check(pm_get_power() == truth(2), "power")
   call check(pm_get_energy() == truth(3), "energy")
   call check(pm_get_accel_power() == truth(4), "accel_power")
   call check(pm_get_accel_energy() == truth(5), "accel_energy")
   call check(pm_get_startup() == truth(6), "startup")
   call check(pm_get_power_cap() == truth(7), "power_cap")
   call check(pm_get_accel_power_cap() == truth(8), "accel_power_cap")
   call pm_get_counter_label(PM_COUNTER_ACCEL_POWER_CAP, label)
   call check(label == "accel_power_cap", "a label")
   call pm_get_counter_label(PM_COUNTER_ENERGY, label(1:3))
   call check(label(1:5) == "eneel", "a short label")
   call check(count(all == PM_COUNTER_ENERGY) == 1, "equality")
   call check(count(all /= PM_COUNTER_ENERGY) == 7, "inequality")

   label = "accel1_energy"
   indices(1) = pm_catalogue_find(label)
   indices(2) = pm_catalogue_find("node_power")
   call check(pm_catalogue_entry(indices(1), info) == PM_OK, "an entry")
   call check(pm_text(info%name) == label .and. pm_text(info%unit) == "J", "its text")
   call check(nint(1000*info%period_seconds) == 100, "its period")
   call check(pm_read_many(indices, readings, snapshot) == PM_OK, "a snapshot")
   call check(readings(1)%exact == 2000000000 .and. nint(readings(2)%value) == 724, "its values")
   call check(snapshot%latched == 1, "its guarantee")
   call check(pm_read(label, readings(2)) == PM_OK, "by name")
   call check(pm_read(repeat("x", 500), readings(2)) == PM_ERROR_NOT_FOUND, "a long name")
   call pm_close

contains

   subroutine check(holds, claim)
      logical, intent(in) :: holds
      character(*), intent(in) :: claim
      if (holds) return
      print *, claim, ": ", trim(pm_error_message())
      error stop
   end subroutine check
end program every_read
