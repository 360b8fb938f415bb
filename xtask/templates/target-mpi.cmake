# MPI itself comes from the project's compiler wrappers, or from its find_package(MPI).
if(NOT TARGET pmlib::mpi)
  add_library(pmlib::mpi STATIC IMPORTED)
  set_target_properties(pmlib::mpi PROPERTIES
    IMPORTED_LOCATION "${pmlib_PREFIX}/lib/libpmlib_mpi.a"
    INTERFACE_INCLUDE_DIRECTORIES "${pmlib_PREFIX}/include")
  foreach(_pmlib_target pmlib::fortran pmlib::pmlib MPI::MPI_Fortran MPI::MPI_CXX MPI::MPI_C)
    set_property(TARGET pmlib::mpi APPEND PROPERTY
      INTERFACE_LINK_LIBRARIES "$<TARGET_NAME_IF_EXISTS:${_pmlib_target}>")
  endforeach()
endif()
