! The raw C interface of pmlib. Programs use the module pm_lib instead.
! Made from pmlib-ffi/src by `make generate`. Do not edit.
module pm_lib_c
   use, intrinsic :: iso_c_binding
   implicit none

   integer(c_int), parameter :: PM_OK = 0
   integer(c_int), parameter :: PM_ERROR_ARGUMENT = -1
   integer(c_int), parameter :: PM_ERROR_NOT_OPEN = -2
   integer(c_int), parameter :: PM_ERROR_NOT_FOUND = -3
   integer(c_int), parameter :: PM_ERROR_SENSOR = -4
   integer(c_int), parameter :: PM_ERROR_UNKNOWN_VALUE = -5
   integer(c_int), parameter :: PM_ERROR_INCONSISTENT = -6
   integer(c_int), parameter :: PM_ERROR_SETTING = -7
   integer(c_int), parameter :: PM_ERROR_INTERNAL = -8

   interface
      function c_pm_error_message() &
            bind(c, name="pm_error_message")
         import
         type(c_ptr) :: c_pm_error_message
      end function c_pm_error_message
   end interface
end module pm_lib_c
