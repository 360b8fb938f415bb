if(NOT TARGET pmlib::fortran)
  add_library(pmlib::fortran STATIC IMPORTED)
  set_target_properties(pmlib::fortran PROPERTIES
    IMPORTED_LOCATION "${pmlib_PREFIX}/lib/libpmlib_fortran.a"
    INTERFACE_INCLUDE_DIRECTORIES "${pmlib_PREFIX}/include"
    INTERFACE_LINK_LIBRARIES pmlib::pmlib)
endif()
