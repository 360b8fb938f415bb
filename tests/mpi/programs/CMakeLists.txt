cmake_minimum_required(VERSION 3.13)
project(users_of_pmlib_mpi C Fortran)

find_package(pmlib REQUIRED COMPONENTS mpi)
find_package(MPI REQUIRED)

add_executable(actor actor.c)
target_link_libraries(actor pmlib::mpi)
add_executable(integer_handles integer_handles.f90)
target_link_libraries(integer_handles pmlib::mpi)
