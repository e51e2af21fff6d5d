# abreast_c_test(<name>) builds <name>_test.c as a user would: strict C99, and only the shared library.
function(abreast_c_test name)
  add_executable(c_${name}_test ${name}_test.c)
  set_target_properties(c_${name}_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF UNITY_BUILD OFF BUILD_RPATH "$ORIGIN")
  target_compile_options(c_${name}_test PRIVATE -O0 -Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${ABREAST_WARNINGS_AS_ERRORS}>:-Werror>)
  target_link_libraries(c_${name}_test PRIVATE abreast::abreast Threads::Threads ${CMAKE_DL_LIBS} m)
endfunction()

abreast_c_test(interface)
abreast_add_test(c_interface COMMAND c_interface_test "${PROJECT_SOURCE_DIR}/examples/traces/stalled_solver.json.gz" ${PROJECT_VERSION})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS library.ptx)
file(READ library.ptx ptx HEX)
string(REGEX REPLACE "(..)" "0x\\1," ptx "${ptx}")
file(CONFIGURE OUTPUT generated/library_ptx.h CONTENT "static const char library_ptx[] = {${ptx}0};\n")

# The fake driver as a libcuda.so.1, so that the same programs, and Julia's tests, can capture with no GPU.
add_library(fake_cuda SHARED fake_cuda.cpp)
target_link_libraries(fake_cuda PRIVATE test_support abreast_warnings ${CMAKE_DL_LIBS})
target_compile_options(fake_cuda PRIVATE -O0)
target_link_options(fake_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic LINKER:-z,nodelete)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY fake)

foreach(name capture collision foreign)
  abreast_c_test(${name})
  target_link_libraries(c_${name}_test PRIVATE abreast_cuda_headers)
  target_include_directories(c_${name}_test SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
  abreast_add_test(c_${name} COMMAND c_${name}_test)
  set_tests_properties(c_${name} PROPERTIES SKIP_RETURN_CODE 77)
  abreast_add_test(c_${name}_on_fake COMMAND "${CMAKE_COMMAND}" -E env ABREAST_REQUIRE_GPU=1
    "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:fake_cuda>" $<TARGET_FILE:c_${name}_test>)
endforeach()
abreast_add_test(c_foreign_serial_on_fake COMMAND "${CMAKE_COMMAND}" -E env ABREAST_REQUIRE_GPU=1 ABREAST_SERIAL=1
  "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:fake_cuda>" $<TARGET_FILE:c_foreign_test>)

add_library(fake_cupti SHARED fake_cupti.cpp)
target_link_libraries(fake_cupti PRIVATE abreast_cuda_headers abreast_warnings)
set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13 LIBRARY_OUTPUT_DIRECTORY fake_cupti)
