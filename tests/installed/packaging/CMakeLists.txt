# A project that builds pmlib with itself, from the folder CHECKOUT or from the repository at URL.
cmake_minimum_required(VERSION 3.14)
project(solver LANGUAGES ${LANGUAGES})

if(URL)
  include(FetchContent)
  FetchContent_Declare(pmlib GIT_REPOSITORY "${URL}" GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(pmlib)
else()
  add_subdirectory("${CHECKOUT}" pmlib)
endif()

add_executable(phase phase.f90)
target_link_libraries(phase pmlib::fortran)

if(C IN_LIST LANGUAGES)
  add_executable(actor actor.c)
  target_link_libraries(actor pmlib::pmlib)
  install(TARGETS actor)

  find_package(MPI REQUIRED)
  add_executable(imbalance imbalance_mpi.c)
  target_link_libraries(imbalance pmlib::mpi)
endif()
