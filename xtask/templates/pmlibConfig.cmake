# Defines pmlib::pmlib, and a target for each optional part that is installed.
# Those can be required by name: find_package(pmlib REQUIRED COMPONENTS fortran)

get_filename_component(pmlib_PREFIX "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(pmlib_PREFIX "${pmlib_PREFIX}/../../.." ABSOLUTE)

file(GLOB _pmlib_parts "${CMAKE_CURRENT_LIST_DIR}/target-*.cmake")
foreach(_pmlib_part IN LISTS _pmlib_parts)
  include("${_pmlib_part}")
endforeach()

foreach(_pmlib_part IN LISTS pmlib_FIND_COMPONENTS)
  if(TARGET pmlib::${_pmlib_part})
    set(pmlib_${_pmlib_part}_FOUND TRUE)
  elseif(pmlib_FIND_REQUIRED_${_pmlib_part})
    set(pmlib_FOUND FALSE)
    set(pmlib_NOT_FOUND_MESSAGE
      "pmlib was installed without '${_pmlib_part}': install it again with that compiler at hand")
  endif()
endforeach()
unset(_pmlib_part)
unset(_pmlib_parts)
