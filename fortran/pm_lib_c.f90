! The raw C interface of pmlib. Programs use the module pm_lib instead.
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

   interface
      function c_pm_catalogue_size() &
            bind(c, name="pm_catalogue_size")
         import
         integer(c_int) :: c_pm_catalogue_size
      end function c_pm_catalogue_size
      function c_pm_catalogue_entry(index, info) &
            bind(c, name="pm_catalogue_entry")
         import
         integer(c_int), value :: index
         type(pm_counter_info), intent(inout) :: info
         integer(c_int) :: c_pm_catalogue_entry
      end function c_pm_catalogue_entry
      function c_pm_catalogue_find(name) &
            bind(c, name="pm_catalogue_find")
         import
         character(kind=c_char), intent(in) :: name(*)
         integer(c_int) :: c_pm_catalogue_find
      end function c_pm_catalogue_find
      function c_pm_read(name, reading) &
            bind(c, name="pm_read")
         import
         character(kind=c_char), intent(in) :: name(*)
         type(pm_reading), intent(inout) :: reading
         integer(c_int) :: c_pm_read
      end function c_pm_read
      function c_pm_read_many(n, indices, readings, snapshot) &
            bind(c, name="pm_read_many")
         import
         integer(c_int), value :: n
         integer(c_int), intent(in) :: indices(*)
         type(pm_reading), intent(inout) :: readings(*)
         type(pm_snapshot), intent(inout) :: snapshot
         integer(c_int) :: c_pm_read_many
      end function c_pm_read_many
      function c_pm_init() &
            bind(c, name="pm_init")
         import
         integer(c_int) :: c_pm_init
      end function c_pm_init
      function c_pm_init_counters(n, counters) &
            bind(c, name="pm_init_counters")
         import
         integer(c_int), value :: n
         type(pm_counter), intent(in) :: counters(*)
         integer(c_int) :: c_pm_init_counters
      end function c_pm_init_counters
      subroutine c_pm_close() &
            bind(c, name="pm_close")
         import
      end subroutine c_pm_close
      function c_pm_get_num_opencounters() &
            bind(c, name="pm_get_num_opencounters")
         import
         integer(c_int) :: c_pm_get_num_opencounters
      end function c_pm_get_num_opencounters
      function c_pm_get_counter_label(counter) &
            bind(c, name="pm_get_counter_label")
         import
         integer(c_int), value :: counter
         type(c_ptr) :: c_pm_get_counter_label
      end function c_pm_get_counter_label
      function c_pm_get_freshness() &
            bind(c, name="pm_get_freshness")
         import
         integer(c_int) :: c_pm_get_freshness
      end function c_pm_get_freshness
      function c_pm_get_power() &
            bind(c, name="pm_get_power")
         import
         integer(c_int) :: c_pm_get_power
      end function c_pm_get_power
      function c_pm_get_accel_power() &
            bind(c, name="pm_get_accel_power")
         import
         integer(c_int) :: c_pm_get_accel_power
      end function c_pm_get_accel_power
      function c_pm_get_power_cap() &
            bind(c, name="pm_get_power_cap")
         import
         integer(c_int) :: c_pm_get_power_cap
      end function c_pm_get_power_cap
      function c_pm_get_accel_power_cap() &
            bind(c, name="pm_get_accel_power_cap")
         import
         integer(c_int) :: c_pm_get_accel_power_cap
      end function c_pm_get_accel_power_cap
      function c_pm_get_energy() &
            bind(c, name="pm_get_energy")
         import
         integer(c_long_long) :: c_pm_get_energy
      end function c_pm_get_energy
      function c_pm_get_accel_energy() &
            bind(c, name="pm_get_accel_energy")
         import
         integer(c_long_long) :: c_pm_get_accel_energy
      end function c_pm_get_accel_energy
      function c_pm_get_startup() &
            bind(c, name="pm_get_startup")
         import
         integer(c_long_long) :: c_pm_get_startup
      end function c_pm_get_startup
      function c_pm_get_counters(n, counters, values, atomic) &
            bind(c, name="pm_get_counters")
         import
         integer(c_int), value :: n
         type(pm_counter), intent(in) :: counters(*)
         integer(c_long_long), intent(inout) :: values(*)
         integer(c_int), value :: atomic
         integer(c_int) :: c_pm_get_counters
      end function c_pm_get_counters
      function c_pm_get_counters_firstn(n, values, atomic) &
            bind(c, name="pm_get_counters_firstn")
         import
         integer(c_int), value :: n
         integer(c_long_long), intent(inout) :: values(*)
         integer(c_int), value :: atomic
         integer(c_int) :: c_pm_get_counters_firstn
      end function c_pm_get_counters_firstn
      function c_pm_measure_begin() &
            bind(c, name="pm_measure_begin")
         import
         integer(c_long_long) :: c_pm_measure_begin
      end function c_pm_measure_begin
      function c_pm_measure_end(measurement) &
            bind(c, name="pm_measure_end")
         import
         integer(c_long_long), value :: measurement
         integer(c_int) :: c_pm_measure_end
      end function c_pm_measure_end
      function c_pm_measure_figures(measurement, path, out) &
            bind(c, name="pm_measure_figures")
         import
         integer(c_long_long), value :: measurement
         character(kind=c_char), intent(in) :: path(*)
         type(pm_figures), intent(inout) :: out
         integer(c_int) :: c_pm_measure_figures
      end function c_pm_measure_figures
      function c_pm_measure_path(measurement, index) &
            bind(c, name="pm_measure_path")
         import
         integer(c_long_long), value :: measurement
         integer(c_int), value :: index
         type(c_ptr) :: c_pm_measure_path
      end function c_pm_measure_path
      function c_pm_measure_json(measurement) &
            bind(c, name="pm_measure_json")
         import
         integer(c_long_long), value :: measurement
         type(c_ptr) :: c_pm_measure_json
      end function c_pm_measure_json
      function c_pm_measure_free(measurement) &
            bind(c, name="pm_measure_free")
         import
         integer(c_long_long), value :: measurement
         integer(c_int) :: c_pm_measure_free
      end function c_pm_measure_free
      function c_pm_range_begin(name) &
            bind(c, name="pm_range_begin")
         import
         character(kind=c_char), intent(in) :: name(*)
         integer(c_long_long) :: c_pm_range_begin
      end function c_pm_range_begin
      function c_pm_range_end(range, name) &
            bind(c, name="pm_range_end")
         import
         integer(c_long_long), value :: range
         character(kind=c_char), intent(in) :: name(*)
         integer(c_int) :: c_pm_range_end
      end function c_pm_range_end
      function c_pm_range_begin_n(name, length) &
            bind(c, name="pm_range_begin_n")
         import
         character(kind=c_char), intent(in) :: name(*)
         integer(c_size_t), value :: length
         integer(c_long_long) :: c_pm_range_begin_n
      end function c_pm_range_begin_n
      function c_pm_range_end_n(range, name, length) &
            bind(c, name="pm_range_end_n")
         import
         integer(c_long_long), value :: range
         character(kind=c_char), intent(in) :: name(*)
         integer(c_size_t), value :: length
         integer(c_int) :: c_pm_range_end_n
      end function c_pm_range_end_n
      function c_pm_begin(name) &
            bind(c, name="pm_begin")
         import
         character(kind=c_char), intent(in) :: name(*)
         integer(c_int) :: c_pm_begin
      end function c_pm_begin
      function c_pm_end(name) &
            bind(c, name="pm_end")
         import
         character(kind=c_char), intent(in) :: name(*)
         integer(c_int) :: c_pm_end
      end function c_pm_end
      function c_pm_pop() &
            bind(c, name="pm_pop")
         import
         integer(c_int) :: c_pm_pop
      end function c_pm_pop
      function c_pm_add_work(unit, amount) &
            bind(c, name="pm_add_work")
         import
         character(kind=c_char), intent(in) :: unit(*)
         real(c_double), value :: amount
         integer(c_int) :: c_pm_add_work
      end function c_pm_add_work
      function c_pm_begin_n(name, length) &
            bind(c, name="pm_begin_n")
         import
         character(kind=c_char), intent(in) :: name(*)
         integer(c_size_t), value :: length
         integer(c_int) :: c_pm_begin_n
      end function c_pm_begin_n
      function c_pm_end_n(name, length) &
            bind(c, name="pm_end_n")
         import
         character(kind=c_char), intent(in) :: name(*)
         integer(c_size_t), value :: length
         integer(c_int) :: c_pm_end_n
      end function c_pm_end_n
      function c_pm_add_work_n(unit, length, amount) &
            bind(c, name="pm_add_work_n")
         import
         character(kind=c_char), intent(in) :: unit(*)
         integer(c_size_t), value :: length
         real(c_double), value :: amount
         integer(c_int) :: c_pm_add_work_n
      end function c_pm_add_work_n
      function c_pm_finish() &
            bind(c, name="pm_finish")
         import
         integer(c_int) :: c_pm_finish
      end function c_pm_finish
      function c_pm_region_so_far(path, out) &
            bind(c, name="pm_region_so_far")
         import
         character(kind=c_char), intent(in) :: path(*)
         type(pm_figures), intent(inout) :: out
         integer(c_int) :: c_pm_region_so_far
      end function c_pm_region_so_far
      function c_pm_region_settled(path, out) &
            bind(c, name="pm_region_settled")
         import
         character(kind=c_char), intent(in) :: path(*)
         type(pm_figures), intent(inout) :: out
         integer(c_int) :: c_pm_region_settled
      end function c_pm_region_settled
      function c_pm_error_message() &
            bind(c, name="pm_error_message")
         import
         type(c_ptr) :: c_pm_error_message
      end function c_pm_error_message
   end interface
end module pm_lib_c
