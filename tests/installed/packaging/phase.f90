! Loads a pretend node during one phase.
program phase
   use pm_lib
   implicit none

   call pm_begin("whole")
   call execute_command_line("sleep 0.5")
   call pm_begin("solve")
   call execute_command_line("echo 1 >$PMLIB_SYSROOT/load; sleep 2")
   call pm_end("solve")
   call execute_command_line("echo 0 >$PMLIB_SYSROOT/load; sleep 0.5")
   call pm_end("whole")
   call pm_finish()
end program phase
