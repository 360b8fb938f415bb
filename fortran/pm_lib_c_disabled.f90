! pmlib's Fortran modules with calls that do nothing. They need no library. MIT OR Apache-2.0.
! Made from pmlib-ffi/src by `make generate`. Do not edit.
module pm_lib_c
   use, intrinsic :: iso_c_binding
   implicit none

   integer(c_int), parameter :: PM_TEXT_SIZE = 128
   integer(c_int), parameter :: PM_FLAG_SIMULATED = 1
   integer(c_int), parameter :: PM_FLAG_PARTIAL = 2
   integer(c_int), parameter :: PM_FLAG_INTEGRATED = 4
   integer(c_int), parameter :: PM_FLAG_STALLED = 8
   integer(c_int), parameter :: PM_FLAG_IN_TOTAL = 16
   integer(c_int), parameter :: PM_FLAG_PARTS = 32
   integer(c_int), parameter :: PM_FLAG_FITTED = 64
   integer(c_int), parameter :: PM_FLAG_UNRESOLVED = 128
   integer(c_int), parameter :: PM_FLAG_INCOMPLETE = 256
   integer(c_int), parameter :: PM_FLAG_SHARED = 512
   integer(c_int), parameter :: PM_FLAG_UNFINISHED = 1024
   integer(c_int), parameter :: PM_FLAG_PROVISIONAL = 2048
   integer(c_int), parameter :: PM_FLAG_OVERLAPPING = 4096
   integer(c_int), parameter :: PM_FLAG_CROWDED = 8192
   integer(c_int), parameter :: PM_OK = 0
   integer(c_int), parameter :: PM_ERROR_ARGUMENT = -1
   integer(c_int), parameter :: PM_ERROR_NOT_OPEN = -2
   integer(c_int), parameter :: PM_ERROR_NOT_FOUND = -3
   integer(c_int), parameter :: PM_ERROR_SENSOR = -4
   integer(c_int), parameter :: PM_ERROR_UNKNOWN_VALUE = -5
   integer(c_int), parameter :: PM_ERROR_INCONSISTENT = -6
   integer(c_int), parameter :: PM_ERROR_SETTING = -7
   integer(c_int), parameter :: PM_ERROR_INTERNAL = -8
   integer(c_int), parameter :: PM_ERROR_NESTING = -9
   integer(c_int), parameter :: PM_ERROR_LIMIT = -10
   integer(c_int), parameter :: PM_ERROR_FINISHED = -11
   integer(c_int), parameter :: PM_ERROR_OUTPUT = -12

   type, bind(c) :: pm_counter
      integer(c_int) :: id
   end type pm_counter
   type(pm_counter), parameter :: PM_COUNTER_FRESHNESS = pm_counter(0)
   type(pm_counter), parameter :: PM_COUNTER_POWER = pm_counter(1)
   type(pm_counter), parameter :: PM_COUNTER_ENERGY = pm_counter(2)
   type(pm_counter), parameter :: PM_COUNTER_ACCEL_POWER = pm_counter(3)
   type(pm_counter), parameter :: PM_COUNTER_ACCEL_ENERGY = pm_counter(4)
   type(pm_counter), parameter :: PM_COUNTER_STARTUP = pm_counter(5)
   type(pm_counter), parameter :: PM_COUNTER_POWER_CAP = pm_counter(6)
   type(pm_counter), parameter :: PM_COUNTER_ACCEL_POWER_CAP = pm_counter(7)
   integer(c_int), parameter :: PM_NCOUNTERS = 8

   type, bind(c) :: pm_counter_info
      integer(c_size_t) :: size
      character(kind=c_char) :: name(PM_TEXT_SIZE)
      character(kind=c_char) :: unit(8)
      character(kind=c_char) :: domain(PM_TEXT_SIZE)
      character(kind=c_char) :: inside(PM_TEXT_SIZE)
      character(kind=c_char) :: source(PM_TEXT_SIZE)
      real(c_double) :: period_seconds
      real(c_double) :: resolution
      integer(c_int) :: flags
   end type pm_counter_info

   type, bind(c) :: pm_reading
      integer(c_size_t) :: size
      real(c_double) :: value
      integer(c_long_long) :: exact
      integer(c_int) :: status
      integer(c_int) :: flags
      integer(c_int) :: breaks
   end type pm_reading

   type, bind(c) :: pm_snapshot
      integer(c_size_t) :: size
      integer(c_long_long) :: start_ns
      integer(c_long_long) :: end_ns
      integer(c_int) :: latched
   end type pm_snapshot

   type, bind(c) :: pm_figures
      integer(c_size_t) :: size
      integer(c_long_long) :: calls
      real(c_double) :: seconds
      real(c_double) :: joules
      real(c_double) :: low
      real(c_double) :: high
      real(c_double) :: fit_low
      real(c_double) :: fit_high
      real(c_double) :: covered_seconds
      integer(c_int) :: flags
   end type pm_figures

   character(kind=c_char), target, save, private :: no_text = c_null_char
   private :: nan

contains

   real(c_double) function nan()
      integer(c_long_long), volatile :: bits
      bits = -1
      nan = transfer(bits, nan)
   end function nan
      function c_pm_catalogue_size()
         integer(c_int) :: c_pm_catalogue_size
         c_pm_catalogue_size = 0
      end function c_pm_catalogue_size
      function c_pm_catalogue_entry(index, info)
         integer(c_int), value :: index
         type(pm_counter_info), intent(inout) :: info
         integer(c_int) :: c_pm_catalogue_entry
         associate (unused => index); end associate
         associate (unused => info); end associate
         c_pm_catalogue_entry = PM_ERROR_NOT_OPEN
      end function c_pm_catalogue_entry
      function c_pm_catalogue_find(name)
         character(kind=c_char), intent(in) :: name(*)
         integer(c_int) :: c_pm_catalogue_find
         associate (unused => name(1:0)); end associate
         c_pm_catalogue_find = PM_ERROR_NOT_OPEN
      end function c_pm_catalogue_find
      function c_pm_read(name, reading)
         character(kind=c_char), intent(in) :: name(*)
         type(pm_reading), intent(inout) :: reading
         integer(c_int) :: c_pm_read
         associate (unused => name(1:0)); end associate
         associate (unused => reading); end associate
         reading = pm_reading(reading%size, 0, 0, PM_ERROR_NOT_OPEN, 0, 0)
         c_pm_read = PM_ERROR_NOT_OPEN
      end function c_pm_read
      function c_pm_read_many(n, indices, readings, snapshot)
         integer(c_int), value :: n
         integer(c_int), intent(in) :: indices(*)
         type(pm_reading), intent(inout) :: readings(*)
         type(pm_snapshot), intent(inout) :: snapshot
         integer(c_int) :: c_pm_read_many
         associate (unused => n); end associate
         associate (unused => indices(1:0)); end associate
         associate (unused => readings(1:0)); end associate
         associate (unused => snapshot); end associate
         readings(1:n) = pm_reading(0, 0, 0, PM_ERROR_NOT_OPEN, 0, 0)
         c_pm_read_many = PM_ERROR_NOT_OPEN
      end function c_pm_read_many
      function c_pm_init()
         integer(c_int) :: c_pm_init
         c_pm_init = 0
      end function c_pm_init
      function c_pm_init_counters(n, counters)
         integer(c_int), value :: n
         type(pm_counter), intent(in) :: counters(*)
         integer(c_int) :: c_pm_init_counters
         associate (unused => n); end associate
         associate (unused => counters(1:0)); end associate
         c_pm_init_counters = 0
      end function c_pm_init_counters
      subroutine c_pm_close()
      end subroutine c_pm_close
      function c_pm_get_num_opencounters()
         integer(c_int) :: c_pm_get_num_opencounters
         c_pm_get_num_opencounters = 0
      end function c_pm_get_num_opencounters
      function c_pm_get_counter_label(counter)
         integer(c_int), value :: counter
         type(c_ptr) :: c_pm_get_counter_label
         associate (unused => counter); end associate
         c_pm_get_counter_label = c_loc(no_text)
      end function c_pm_get_counter_label
      function c_pm_get_freshness()
         integer(c_int) :: c_pm_get_freshness
         c_pm_get_freshness = 0
      end function c_pm_get_freshness
      function c_pm_get_power()
         integer(c_int) :: c_pm_get_power
         c_pm_get_power = 0
      end function c_pm_get_power
      function c_pm_get_accel_power()
         integer(c_int) :: c_pm_get_accel_power
         c_pm_get_accel_power = 0
      end function c_pm_get_accel_power
      function c_pm_get_power_cap()
         integer(c_int) :: c_pm_get_power_cap
         c_pm_get_power_cap = 0
      end function c_pm_get_power_cap
      function c_pm_get_accel_power_cap()
         integer(c_int) :: c_pm_get_accel_power_cap
         c_pm_get_accel_power_cap = 0
      end function c_pm_get_accel_power_cap
      function c_pm_get_energy()
         integer(c_long_long) :: c_pm_get_energy
         c_pm_get_energy = 0
      end function c_pm_get_energy
      function c_pm_get_accel_energy()
         integer(c_long_long) :: c_pm_get_accel_energy
         c_pm_get_accel_energy = 0
      end function c_pm_get_accel_energy
      function c_pm_get_startup()
         integer(c_long_long) :: c_pm_get_startup
         c_pm_get_startup = 0
      end function c_pm_get_startup
      function c_pm_get_counters(n, counters, values, atomic)
         integer(c_int), value :: n
         type(pm_counter), intent(in) :: counters(*)
         integer(c_long_long), intent(inout) :: values(*)
         integer(c_int), value :: atomic
         integer(c_int) :: c_pm_get_counters
         associate (unused => n); end associate
         associate (unused => counters(1:0)); end associate
         associate (unused => values(1:0)); end associate
         associate (unused => atomic); end associate
         values(1:n) = 0
         c_pm_get_counters = 0
      end function c_pm_get_counters
      function c_pm_get_counters_firstn(n, values, atomic)
         integer(c_int), value :: n
         integer(c_long_long), intent(inout) :: values(*)
         integer(c_int), value :: atomic
         integer(c_int) :: c_pm_get_counters_firstn
         associate (unused => n); end associate
         associate (unused => values(1:0)); end associate
         associate (unused => atomic); end associate
         values(1:min(n, PM_NCOUNTERS)) = 0
         c_pm_get_counters_firstn = 0
      end function c_pm_get_counters_firstn
      function c_pm_measure_begin()
         integer(c_long_long) :: c_pm_measure_begin
         c_pm_measure_begin = 1
      end function c_pm_measure_begin
      function c_pm_measure_end(measurement)
         integer(c_long_long), value :: measurement
         integer(c_int) :: c_pm_measure_end
         associate (unused => measurement); end associate
         c_pm_measure_end = 0
      end function c_pm_measure_end
      function c_pm_measure_figures(measurement, path, out)
         integer(c_long_long), value :: measurement
         character(kind=c_char), intent(in) :: path(*)
         type(pm_figures), intent(inout) :: out
         integer(c_int) :: c_pm_measure_figures
         associate (unused => measurement); end associate
         associate (unused => path(1:0)); end associate
         associate (unused => out); end associate
         out = pm_figures(out%size, 0, 0, nan(), nan(), nan(), nan(), nan(), 0, 0)
         c_pm_measure_figures = PM_ERROR_UNKNOWN_VALUE
      end function c_pm_measure_figures
      function c_pm_measure_path(measurement, index)
         integer(c_long_long), value :: measurement
         integer(c_int), value :: index
         type(c_ptr) :: c_pm_measure_path
         associate (unused => measurement); end associate
         associate (unused => index); end associate
         c_pm_measure_path = c_loc(no_text)
      end function c_pm_measure_path
      function c_pm_measure_json(measurement)
         integer(c_long_long), value :: measurement
         type(c_ptr) :: c_pm_measure_json
         associate (unused => measurement); end associate
         c_pm_measure_json = c_loc(no_text)
      end function c_pm_measure_json
      function c_pm_measure_free(measurement)
         integer(c_long_long), value :: measurement
         integer(c_int) :: c_pm_measure_free
         associate (unused => measurement); end associate
         c_pm_measure_free = 0
      end function c_pm_measure_free
      function c_pm_range_begin(name)
         character(kind=c_char), intent(in) :: name(*)
         integer(c_long_long) :: c_pm_range_begin
         associate (unused => name(1:0)); end associate
         c_pm_range_begin = 1
      end function c_pm_range_begin
      function c_pm_range_end(range, name)
         integer(c_long_long), value :: range
         character(kind=c_char), intent(in) :: name(*)
         integer(c_int) :: c_pm_range_end
         associate (unused => range); end associate
         associate (unused => name(1:0)); end associate
         c_pm_range_end = 0
      end function c_pm_range_end
      function c_pm_range_begin_n(name, length)
         character(kind=c_char), intent(in) :: name(*)
         integer(c_size_t), value :: length
         integer(c_long_long) :: c_pm_range_begin_n
         associate (unused => name(1:0)); end associate
         associate (unused => length); end associate
         c_pm_range_begin_n = 1
      end function c_pm_range_begin_n
      function c_pm_range_end_n(range, name, length)
         integer(c_long_long), value :: range
         character(kind=c_char), intent(in) :: name(*)
         integer(c_size_t), value :: length
         integer(c_int) :: c_pm_range_end_n
         associate (unused => range); end associate
         associate (unused => name(1:0)); end associate
         associate (unused => length); end associate
         c_pm_range_end_n = 0
      end function c_pm_range_end_n
      function c_pm_begin(name)
         character(kind=c_char), intent(in) :: name(*)
         integer(c_int) :: c_pm_begin
         associate (unused => name(1:0)); end associate
         c_pm_begin = 0
      end function c_pm_begin
      function c_pm_end(name)
         character(kind=c_char), intent(in) :: name(*)
         integer(c_int) :: c_pm_end
         associate (unused => name(1:0)); end associate
         c_pm_end = 0
      end function c_pm_end
      function c_pm_pop()
         integer(c_int) :: c_pm_pop
         c_pm_pop = 0
      end function c_pm_pop
      function c_pm_add_work(unit, amount)
         character(kind=c_char), intent(in) :: unit(*)
         real(c_double), value :: amount
         integer(c_int) :: c_pm_add_work
         associate (unused => unit(1:0)); end associate
         associate (unused => amount); end associate
         c_pm_add_work = 0
      end function c_pm_add_work
      function c_pm_begin_n(name, length)
         character(kind=c_char), intent(in) :: name(*)
         integer(c_size_t), value :: length
         integer(c_int) :: c_pm_begin_n
         associate (unused => name(1:0)); end associate
         associate (unused => length); end associate
         c_pm_begin_n = 0
      end function c_pm_begin_n
      function c_pm_end_n(name, length)
         character(kind=c_char), intent(in) :: name(*)
         integer(c_size_t), value :: length
         integer(c_int) :: c_pm_end_n
         associate (unused => name(1:0)); end associate
         associate (unused => length); end associate
         c_pm_end_n = 0
      end function c_pm_end_n
      function c_pm_add_work_n(unit, length, amount)
         character(kind=c_char), intent(in) :: unit(*)
         integer(c_size_t), value :: length
         real(c_double), value :: amount
         integer(c_int) :: c_pm_add_work_n
         associate (unused => unit(1:0)); end associate
         associate (unused => length); end associate
         associate (unused => amount); end associate
         c_pm_add_work_n = 0
      end function c_pm_add_work_n
      function c_pm_finish()
         integer(c_int) :: c_pm_finish
         c_pm_finish = 0
      end function c_pm_finish
      function c_pm_region_so_far(path, out)
         character(kind=c_char), intent(in) :: path(*)
         type(pm_figures), intent(inout) :: out
         integer(c_int) :: c_pm_region_so_far
         associate (unused => path(1:0)); end associate
         associate (unused => out); end associate
         out = pm_figures(out%size, 0, 0, nan(), nan(), nan(), nan(), nan(), 0, 0)
         c_pm_region_so_far = PM_ERROR_UNKNOWN_VALUE
      end function c_pm_region_so_far
      function c_pm_region_settled(path, out)
         character(kind=c_char), intent(in) :: path(*)
         type(pm_figures), intent(inout) :: out
         integer(c_int) :: c_pm_region_settled
         associate (unused => path(1:0)); end associate
         associate (unused => out); end associate
         out = pm_figures(out%size, 0, 0, nan(), nan(), nan(), nan(), nan(), 0, 0)
         c_pm_region_settled = PM_ERROR_UNKNOWN_VALUE
      end function c_pm_region_settled
      function c_pm_error_message()
         type(c_ptr) :: c_pm_error_message
         c_pm_error_message = c_loc(no_text)
      end function c_pm_error_message
end module pm_lib_c
