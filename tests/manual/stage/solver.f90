! The reader's program.
program solver
   use pm_lib
   implicit none
   call pm_begin("step")
   call pm_end("step")
   call pm_finish
end program
