module pm_lib
   use pm_lib_c
   implicit none
   private
end module pm_lib
