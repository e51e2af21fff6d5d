if(NOT MPI_FOUND)
  message(STATUS "No MPI: leaving out the halo's tests")
  return()
endif()

add_executable(halo_test halo_test.cpp)
target_link_libraries(halo_test PRIVATE abreast::abreast MPI::MPI_CXX GTest::gmock abreast_warnings)
target_compile_options(halo_test PRIVATE -O0)
foreach(run "1;multiple" "3;multiple" "4;funneled")
  list(POP_FRONT run ranks level)
  abreast_add_test(halo_${ranks}_${level} COMMAND "${MPIEXEC_EXECUTABLE}" -n ${ranks} $<TARGET_FILE:halo_test> --gtest_brief=1 ${level})
  set_property(TEST halo_${ranks}_${level} APPEND PROPERTY ENVIRONMENT
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
endforeach()

# For tests/python/halo.
add_library(pretend_nccl SHARED pretend_nccl.cpp)
target_include_directories(pretend_nccl PRIVATE "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(pretend_nccl PRIVATE fake_cuda abreast_cuda_headers abreast_warnings)
set_target_properties(pretend_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY nccl)
add_library(pretend_cuda_aware SHARED pretend_cuda_aware.cpp)
