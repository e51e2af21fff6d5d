add_library(logging_driver STATIC logging_driver.cpp)
target_include_directories(logging_driver PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(logging_driver PUBLIC abreast_loader PRIVATE abreast_warnings)

abreast_test(gate SANITIZED SOURCES gate_test.cpp graphs_test.cpp plain_program.cpp LIBRARIES abreast_gate logging_driver test_support)
set_target_properties(gate_test PROPERTIES UNITY_BUILD OFF)

# For tests/python/test_run.py.
add_library(logging_cuda SHARED driver_library.cpp)
target_link_libraries(logging_cuda PRIVATE logging_driver abreast_warnings)
target_link_options(logging_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
set_target_properties(logging_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY driver)
foreach(name launcher launcher_of_the_future)
  add_executable(${name} launcher.cpp)
  target_link_libraries(${name} PRIVATE logging_cuda abreast_cuda_headers abreast_warnings ${CMAKE_DL_LIBS})
endforeach()
target_compile_definitions(launcher_of_the_future PRIVATE ABREAST_LINKS_THE_FUTURE)

# For tests/python/gpu/test_run_on_a_gpu.py.
if(abreast_has_nvcc)
  add_executable(awkward_programs awkward_programs.cu)
  set_target_properties(awkward_programs PROPERTIES UNITY_BUILD OFF)
endif()
