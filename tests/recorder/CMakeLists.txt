# Stand-ins for NVIDIA's libraries, and a program that uses them. The tests in python/recorder record them.
foreach(library cupti cuda)
  add_library(pretend_${library} SHARED pretend_${library}.cpp)
  target_link_libraries(pretend_${library} PRIVATE abreast_cuda_headers abreast_warnings ${CMAKE_DL_LIBS})
  target_compile_options(pretend_${library} PRIVATE -O0)
  set_target_properties(pretend_${library} PROPERTIES OUTPUT_NAME ${library} LIBRARY_OUTPUT_DIRECTORY ${library})
endforeach()
set_target_properties(pretend_cupti PROPERTIES SOVERSION 13)
set_target_properties(pretend_cuda PROPERTIES SOVERSION 1)

add_executable(pretend_solver pretend_solver.cpp)
target_link_libraries(pretend_solver PRIVATE pretend_cupti abreast_cuda_headers abreast_warnings ${CMAKE_DL_LIBS})
target_compile_options(pretend_solver PRIVATE -g)
