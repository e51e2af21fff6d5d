# abreast_c_test(<name>) builds <name>_test.c as a user would: strict C99, and only the shared library.
function(abreast_c_test name)
  add_executable(c_${name}_test ${name}_test.c)
  set_target_properties(c_${name}_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF UNITY_BUILD OFF BUILD_RPATH "$ORIGIN")
  target_compile_options(c_${name}_test PRIVATE -O0 -Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${ABREAST_WARNINGS_AS_ERRORS}>:-Werror>)
  target_link_libraries(c_${name}_test PRIVATE abreast::abreast Threads::Threads ${CMAKE_DL_LIBS} m)
endfunction()

abreast_c_test(interface)
abreast_add_test(c_interface COMMAND c_interface_test "${PROJECT_SOURCE_DIR}/examples/traces/stalled_solver.json.gz" ${PROJECT_VERSION})

abreast_c_test(capture)
target_link_libraries(c_capture_test PRIVATE abreast_cuda_headers)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS library.ptx)
file(READ library.ptx ptx HEX)
string(REGEX REPLACE "(..)" "0x\\1," ptx "${ptx}")
file(CONFIGURE OUTPUT generated/library_ptx.h CONTENT "static const char library_ptx[] = {${ptx}0};\n")
target_include_directories(c_capture_test SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
abreast_add_test(c_capture COMMAND c_capture_test)
set_tests_properties(c_capture PROPERTIES SKIP_RETURN_CODE 77)

# The fake driver as a libcuda.so.1, so that the same program, and Julia's tests, can capture with no GPU.
add_library(fake_cuda SHARED fake_cuda.cpp)
target_link_libraries(fake_cuda PRIVATE test_support abreast_warnings)
target_compile_options(fake_cuda PRIVATE -O0)
target_link_options(fake_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic LINKER:-z,nodelete)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY fake)
abreast_add_test(c_capture_on_fake COMMAND "${CMAKE_COMMAND}" -E env ABREAST_REQUIRE_GPU=1
  "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:fake_cuda>" $<TARGET_FILE:c_capture_test>)
