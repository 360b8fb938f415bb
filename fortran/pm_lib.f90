!> pmlib: the energy of a node, and of a program's phases. Standard Fortran 2008.
!>
!>    use pm_lib
!>    integer(pm_i64) :: before
!>    call pm_init
!>    before = pm_get_energy()
!>    call solve()
!>    print *, pm_get_energy() - before, "J"
!>
!> The calls are those of pm_lib.h. Integer arguments may have 32 or 64 bits, so programs built
!> with -fdefault-integer-8 work too. Trailing blanks in names are ignored.
module pm_lib
   use, intrinsic :: iso_c_binding, only: c_char, c_f_pointer, c_int, c_long_long, &
      c_null_char, c_ptr, c_size_t, c_sizeof
   use pm_lib_c
   use pm_lib_regions
   implicit none
   private

   !> The kind of counter values and ranges. `i64` is not exported, because programs declare it themselves.
   integer, parameter, public :: pm_i64 = c_long_long

   public :: pm_counter, operator(==), operator(/=), PM_NCOUNTERS
   public :: PM_COUNTER_FRESHNESS, PM_COUNTER_POWER, PM_COUNTER_ENERGY, PM_COUNTER_ACCEL_POWER
   public :: PM_COUNTER_ACCEL_ENERGY, PM_COUNTER_STARTUP, PM_COUNTER_POWER_CAP
   public :: PM_COUNTER_ACCEL_POWER_CAP
   public :: pm_init, pm_close, pm_get_num_opencounters, pm_get_counter_label
   public :: pm_get_freshness, pm_get_power, pm_get_accel_power, pm_get_power_cap
   public :: pm_get_accel_power_cap, pm_get_energy, pm_get_accel_energy, pm_get_startup
   public :: pm_get_counters, pm_get_counters_firstn

   public :: pm_counter_info, pm_reading, pm_snapshot, pm_text
   public :: pm_catalogue_size, pm_catalogue_entry, pm_catalogue_find, pm_read, pm_read_many
   public :: PM_FLAG_SIMULATED, PM_FLAG_PARTIAL, PM_FLAG_INTEGRATED, PM_FLAG_STALLED
   public :: PM_FLAG_IN_TOTAL, PM_FLAG_PARTS

   public :: pm_begin, pm_end, pm_add_work, pm_finish, pm_figures
   public :: pm_pop, pm_range_begin, pm_range_end, pm_region_so_far, pm_region_settled
   public :: pm_measure_begin, pm_measure_end, pm_measure_figures, pm_measure_path
   public :: pm_measure_json, pm_measure_free
   public :: PM_FLAG_FITTED, PM_FLAG_UNRESOLVED, PM_FLAG_INCOMPLETE, PM_FLAG_SHARED
   public :: PM_FLAG_UNFINISHED, PM_FLAG_PROVISIONAL, PM_FLAG_OVERLAPPING, PM_FLAG_CROWDED

   public :: pm_error_message, PM_OK, PM_ERROR_ARGUMENT, PM_ERROR_NOT_OPEN, PM_ERROR_NOT_FOUND
   public :: PM_ERROR_SENSOR, PM_ERROR_UNKNOWN_VALUE, PM_ERROR_INCONSISTENT, PM_ERROR_SETTING
   public :: PM_ERROR_INTERNAL, PM_ERROR_NESTING, PM_ERROR_LIMIT, PM_ERROR_FINISHED, PM_ERROR_OUTPUT

   interface operator(==)
      module procedure same_counter
   end interface
   interface operator(/=)
      module procedure other_counter
   end interface
   interface pm_get_counters
      module procedure counters_44, counters_48, counters_84, counters_88
   end interface
   interface pm_get_counters_firstn
      module procedure firstn_44, firstn_48, firstn_84, firstn_88
   end interface
   interface pm_catalogue_entry
      module procedure entry_4, entry_8
   end interface
   interface pm_read_many
      module procedure read_many_4, read_many_8
   end interface

contains

   !> Opens `counters` and the freshness, or else all. pm_get_num_opencounters tells how it went.
   subroutine pm_init(counters)
      type(pm_counter), intent(in), optional :: counters(:)
      integer(c_int) :: measured
      if (present(counters)) then
         measured = c_pm_init_counters(size(counters, kind=c_int), counters)
      else
         measured = c_pm_init()
      end if
   end subroutine pm_init

   subroutine pm_close()
      call c_pm_close()
   end subroutine pm_close

   integer(c_int) function pm_get_num_opencounters()
      pm_get_num_opencounters = c_pm_get_num_opencounters()
   end function pm_get_num_opencounters

   subroutine pm_get_counter_label(counter, label)
      type(pm_counter), intent(in) :: counter
      character(*), intent(out) :: label
      call copy_text(c_pm_get_counter_label(counter%id), label)
   end subroutine pm_get_counter_label

   integer(c_int) function pm_get_freshness()
      pm_get_freshness = c_pm_get_freshness()
   end function pm_get_freshness

   integer(c_int) function pm_get_power()
      pm_get_power = c_pm_get_power()
   end function pm_get_power

   integer(c_int) function pm_get_accel_power()
      pm_get_accel_power = c_pm_get_accel_power()
   end function pm_get_accel_power

   integer(c_int) function pm_get_power_cap()
      pm_get_power_cap = c_pm_get_power_cap()
   end function pm_get_power_cap

   integer(c_int) function pm_get_accel_power_cap()
      pm_get_accel_power_cap = c_pm_get_accel_power_cap()
   end function pm_get_accel_power_cap

   integer(pm_i64) function pm_get_energy()
      pm_get_energy = c_pm_get_energy()
   end function pm_get_energy

   integer(pm_i64) function pm_get_accel_energy()
      pm_get_accel_energy = c_pm_get_accel_energy()
   end function pm_get_accel_energy

   integer(pm_i64) function pm_get_startup()
      pm_get_startup = c_pm_get_startup()
   end function pm_get_startup

   !> Returns how many were read. It never goes past the end of either array.
   integer(c_int) function counters_88(n, counters, values, atomic)
      integer(pm_i64), intent(in) :: n, atomic
      type(pm_counter), intent(in) :: counters(:)
      integer(pm_i64), intent(inout) :: values(:)
      counters_88 = c_pm_get_counters( &
         narrow(min(n, size(counters, kind=pm_i64), size(values, kind=pm_i64))), &
         counters, values, narrow(atomic))
   end function counters_88

   integer(c_int) function counters_44(n, counters, values, atomic)
      integer(c_int), intent(in) :: n, atomic
      type(pm_counter), intent(in) :: counters(:)
      integer(pm_i64), intent(inout) :: values(:)
      counters_44 = counters_88(int(n, pm_i64), counters, values, int(atomic, pm_i64))
   end function counters_44

   integer(c_int) function counters_48(n, counters, values, atomic)
      integer(c_int), intent(in) :: n
      type(pm_counter), intent(in) :: counters(:)
      integer(pm_i64), intent(inout) :: values(:)
      integer(pm_i64), intent(in) :: atomic
      counters_48 = counters_88(int(n, pm_i64), counters, values, atomic)
   end function counters_48

   integer(c_int) function counters_84(n, counters, values, atomic)
      integer(pm_i64), intent(in) :: n
      type(pm_counter), intent(in) :: counters(:)
      integer(pm_i64), intent(inout) :: values(:)
      integer(c_int), intent(in) :: atomic
      counters_84 = counters_88(n, counters, values, int(atomic, pm_i64))
   end function counters_84

   integer(c_int) function firstn_88(n, values, atomic)
      integer(pm_i64), intent(in) :: n, atomic
      integer(pm_i64), intent(inout) :: values(:)
      firstn_88 = c_pm_get_counters_firstn( &
         narrow(min(n, size(values, kind=pm_i64))), values, narrow(atomic))
   end function firstn_88

   integer(c_int) function firstn_44(n, values, atomic)
      integer(c_int), intent(in) :: n, atomic
      integer(pm_i64), intent(inout) :: values(:)
      firstn_44 = firstn_88(int(n, pm_i64), values, int(atomic, pm_i64))
   end function firstn_44

   integer(c_int) function firstn_48(n, values, atomic)
      integer(c_int), intent(in) :: n
      integer(pm_i64), intent(inout) :: values(:)
      integer(pm_i64), intent(in) :: atomic
      firstn_48 = firstn_88(int(n, pm_i64), values, atomic)
   end function firstn_48

   integer(c_int) function firstn_84(n, values, atomic)
      integer(pm_i64), intent(in) :: n
      integer(pm_i64), intent(inout) :: values(:)
      integer(c_int), intent(in) :: atomic
      firstn_84 = firstn_88(n, values, int(atomic, pm_i64))
   end function firstn_84

   integer(c_int) function pm_catalogue_size()
      pm_catalogue_size = c_pm_catalogue_size()
   end function pm_catalogue_size

   !> Indices count from 0, as in C. Returns a status.
   integer(c_int) function entry_4(index, info)
      integer(c_int), intent(in) :: index
      type(pm_counter_info), intent(out) :: info
      info%size = c_sizeof(info)
      entry_4 = c_pm_catalogue_entry(index, info)
   end function entry_4

   integer(c_int) function entry_8(index, info)
      integer(pm_i64), intent(in) :: index
      type(pm_counter_info), intent(out) :: info
      entry_8 = entry_4(narrow(index), info)
   end function entry_8

   !> Returns the counter's index, or a negative status.
   integer(c_int) function pm_catalogue_find(name)
      character(*), intent(in) :: name
      pm_catalogue_find = c_pm_catalogue_find(closed(name))
   end function pm_catalogue_find

   !> Returns a status.
   integer(c_int) function pm_read(name, reading)
      character(*), intent(in) :: name
      type(pm_reading), intent(out) :: reading
      reading%size = c_sizeof(reading)
      pm_read = c_pm_read(closed(name), reading)
   end function pm_read

   !> Reads as many counters as both arrays have room for. Returns a status.
   integer(c_int) function read_many_4(indices, readings, snapshot)
      integer(c_int), intent(in) :: indices(:)
      type(pm_reading), intent(out) :: readings(:)
      type(pm_snapshot), intent(out), optional :: snapshot
      type(pm_reading) :: one
      type(pm_snapshot) :: taken
      readings%size = c_sizeof(one)
      taken = pm_snapshot(c_sizeof(taken), 0, 0, 0)
      read_many_4 = c_pm_read_many( &
         min(size(indices, kind=c_int), size(readings, kind=c_int)), indices, readings, taken)
      if (present(snapshot)) snapshot = taken
   end function read_many_4

   integer(c_int) function read_many_8(indices, readings, snapshot)
      integer(pm_i64), intent(in) :: indices(:)
      type(pm_reading), intent(out) :: readings(:)
      type(pm_snapshot), intent(out), optional :: snapshot
      read_many_8 = read_many_4(narrow(indices), readings, snapshot)
   end function read_many_8

   !> Why this thread's last failed call failed, padded with blanks.
   character(2048) function pm_error_message()
      call copy_text(c_pm_error_message(), pm_error_message)
   end function pm_error_message

   !> A text field such as `info%name`, as a string padded with blanks.
   pure function pm_text(field) result(text)
      character(kind=c_char), intent(in) :: field(:)
      character(size(field)) :: text
      integer :: i
      text = ""
      do i = 1, size(field)
         if (field(i) == c_null_char) exit
         text(i:i) = field(i)
      end do
   end function pm_text

   subroutine copy_text(address, text)
      type(c_ptr), intent(in) :: address
      character(*), intent(out) :: text
      character(kind=c_char), pointer :: letters(:)
      call c_f_pointer(address, letters, [len(text)])
      text = pm_text(letters)
   end subroutine copy_text

   !> A counter's name as C text. Its length is fixed, so that nothing is allocated.
   pure function closed(name)
      character(*), intent(in) :: name
      character(PM_TEXT_SIZE + 1, kind=c_char) :: closed
      integer :: last
      closed = name
      last = min(len_trim(name), int(PM_TEXT_SIZE)) + 1
      closed(last:last) = c_null_char
   end function closed

   !> The nearest C int, so that a wild value stays wild.
   elemental integer(c_int) function narrow(wide)
      integer(pm_i64), intent(in) :: wide
      integer(pm_i64), parameter :: most = huge(0_c_int)
      narrow = int(max(-most, min(wide, most)), c_int)
   end function narrow

   elemental logical function same_counter(a, b)
      type(pm_counter), intent(in) :: a, b
      same_counter = a%id == b%id
   end function same_counter

   elemental logical function other_counter(a, b)
      type(pm_counter), intent(in) :: a, b
      other_counter = a%id /= b%id
   end function other_counter
end module pm_lib
