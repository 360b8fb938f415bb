# For FetchContent and add_subdirectory. It runs `make install` into the build folder, and defines
# the targets that find_package(pmlib) would find there.
cmake_minimum_required(VERSION 3.14...3.31)
if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_CURRENT_BINARY_DIR)
  message(FATAL_ERROR "That would overwrite pmlib's Makefile. Delete CMakeCache.txt, and use cmake -B build.")
endif()
project(pmlib LANGUAGES C)

set(PMLIB_BUILD_PROFILE release CACHE STRING "Cargo's profile for pmlib: release or dev")
option(PMLIB_MPI "Build pmlib::mpi where MPI is found" ON)
find_program(PMLIB_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
find_program(PMLIB_MAKE NAMES gmake make)
if(NOT PMLIB_CARGO OR NOT PMLIB_MAKE)
  message(FATAL_ERROR "Building pmlib needs Rust's cargo and GNU make on the PATH. "
    "Without them, unpack its binary tarball and use find_package(pmlib).")
endif()

set(pmlib_PREFIX "${CMAKE_CURRENT_BINARY_DIR}/prefix" CACHE INTERNAL "")
set(parts pmlib)
set(outputs bin/pmlib lib/libpmlib.so.0)
set(fortran_compiler none)
set(mpi_compiler none)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  include(CheckLanguage)
  check_language(Fortran)
endif()
if(CMAKE_Fortran_COMPILER)
  set(fortran_compiler "${CMAKE_Fortran_COMPILER}")
  list(APPEND parts fortran)
  list(APPEND outputs lib/libpmlib_fortran.a)
else()
  message(STATUS "Leaving out pmlib::fortran: enable Fortran before adding pmlib to have it")
endif()

# The answer is cached, so the project's own find_package(MPI) gets the same MPI.
if(PMLIB_MPI)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(PMLIB_MPI AND MPI_C_FOUND AND MPI_C_COMPILER)
  set(mpi_compiler "${MPI_C_COMPILER}")
  list(APPEND parts mpi)
  list(APPEND outputs lib/libpmlib_mpi.a)
else()
  message(STATUS "Leaving out pmlib::mpi: it needs PMLIB_MPI and an MPI_C_COMPILER")
endif()

set(cargo_folder "$ENV{CARGO_TARGET_DIR}")
if(NOT cargo_folder)
  set(cargo_folder "${CMAKE_CURRENT_BINARY_DIR}/cargo")
endif()

# An install replaces the headers, so one on every build would compile the project again each time.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS adapters/* fortran/* include/* mpi/* pmlib-*/* xtask/*)
list(TRANSFORM outputs PREPEND "${pmlib_PREFIX}/")
add_custom_command(OUTPUT ${outputs}
  COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS "CARGO_TARGET_DIR=${cargo_folder}"
    "${PMLIB_MAKE}" --no-print-directory install DESTDIR= "PREFIX=${pmlib_PREFIX}"
    "PROFILE=${PMLIB_BUILD_PROFILE}" "CARGO=${PMLIB_CARGO}"
    "CC=${CMAKE_C_COMPILER}" "FC=${fortran_compiler}" "MPICC=${mpi_compiler}"
  DEPENDS Cargo.lock Cargo.toml Makefile ${sources}
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  COMMENT "Building pmlib with Cargo"
  USES_TERMINAL VERBATIM)
add_custom_target(pmlib_build ALL DEPENDS ${outputs})

# CMake refuses an imported target whose headers' folder doesn't exist yet.
file(MAKE_DIRECTORY "${pmlib_PREFIX}/include")
foreach(part IN LISTS parts)
  if(NOT TARGET pmlib::${part})
    include(xtask/templates/target-${part}.cmake)
    set_target_properties(pmlib::${part} PROPERTIES IMPORTED_GLOBAL TRUE)
    add_dependencies(pmlib::${part} pmlib_build)
  endif()
endforeach()

install(DIRECTORY "${pmlib_PREFIX}/" DESTINATION . USE_SOURCE_PERMISSIONS)
