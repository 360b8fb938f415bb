if(NOT TARGET pmlib::pmlib)
  add_library(pmlib::pmlib SHARED IMPORTED)
  set_target_properties(pmlib::pmlib PROPERTIES
    IMPORTED_LOCATION "${pmlib_PREFIX}/lib/libpmlib.so.0"
    IMPORTED_SONAME libpmlib.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${pmlib_PREFIX}/include")
endif()
