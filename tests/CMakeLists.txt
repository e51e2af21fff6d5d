function(abreast_add_test name)
  add_test(NAME ${name} ${ARGN})
  # One cache for all presets, which then compile each kernel once.
  get_filename_component(builds "${PROJECT_BINARY_DIR}" DIRECTORY)
  if(NOT builds STREQUAL "${PROJECT_SOURCE_DIR}/build")
    set(builds "${PROJECT_BINARY_DIR}")
  endif()
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "ABREAST_CACHE_DIR=${builds}/kernel-cache")
endfunction()

add_custom_target(sanitized_tests)

# abreast_test(<name> [SANITIZED] SOURCES <file>... LIBRARIES <target>...) makes the program <name>_test and its
# CTest test. The sanitizers' presets build and run those that are SANITIZED.
function(abreast_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "SANITIZED" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${test_SOURCES})
  target_include_directories(${name}_test PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(${name}_test PRIVATE ${test_LIBRARIES} abreast_warnings GTest::gmock GTest::gtest_main)
  # The library under test stays optimised. The tests themselves build three times as fast without.
  target_compile_options(${name}_test PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  abreast_add_test(${name} COMMAND ${name}_test --gtest_brief=1)
  if(test_SANITIZED)
    add_dependencies(sanitized_tests ${name}_test)
    set_tests_properties(${name} PROPERTIES LABELS sanitized)
  endif()
endfunction()

foreach(folder support passes loader ptx compile cpu runtime cuda recorder profile halo c_api replay gate package docs released)
  add_subdirectory(${folder})
endforeach()
