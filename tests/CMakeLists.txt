# abreast_test(<name> SOURCES <file>... LIBRARIES <target>...) makes the program and CTest test <name>_test.
function(abreast_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${test_SOURCES})
  target_include_directories(${name}_test PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(${name}_test PRIVATE ${test_LIBRARIES} abreast_warnings GTest::gmock GTest::gtest_main)
  # The library under test stays optimised. The tests themselves build three times as fast without.
  target_compile_options(${name}_test PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600
    ENVIRONMENT "ABREAST_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endfunction()

foreach(room loader compile cpu)
  add_subdirectory(${room})
endforeach()
