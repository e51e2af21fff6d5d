# The C and C++ programs of each release, on today's library. README.md says what a release's folder holds.
add_custom_target(released)
# Frozen code stays out of clang-tidy's list, and gets no warnings.
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
set(CMAKE_UNITY_BUILD OFF)

# released_program(<source> [NAME <name>] [HEADERS <folder>] [ARGUMENTS <argument>...]) makes a target and its test,
# and sets `program` to their name. It must succeed, and print what a .out file beside it has.
function(released_program source)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "NAME;HEADERS" "ARGUMENTS")
  cmake_path(GET source STEM stem)
  string(MAKE_C_IDENTIFIER "released_${release}_${stem}${given_NAME}" name)
  add_executable(${name} "${source}")
  add_dependencies(released ${name})
  target_compile_options(${name} PRIVATE -O0 -w)
  target_include_directories(${name} BEFORE PRIVATE ${given_HEADERS} "${CMAKE_CURRENT_BINARY_DIR}/${release}")
  target_link_libraries(${name} PRIVATE abreast::abreast Threads::Threads ${CMAKE_DL_LIBS} m)
  abreast_add_test(${name} COMMAND ${name} ${given_ARGUMENTS})
  cmake_path(REPLACE_EXTENSION source LAST_ONLY .out OUTPUT_VARIABLE expected)
  if(EXISTS "${expected}")
    file(READ "${expected}" output)
    set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${output}")
  endif()
  set(program ${name} PARENT_SCOPE)
endfunction()

file(GLOB frozen CONFIGURE_DEPENDS */SHA256SUMS)
foreach(sums IN LISTS frozen)
  cmake_path(GET sums PARENT_PATH folder)
  cmake_path(GET folder FILENAME release)

  # With the release's header, these stand for programs that were built then.
  released_program("${folder}/c/layout.c" HEADERS "${folder}/c")
  released_program("${folder}/c/interface_test.c" HEADERS "${folder}/c"
    ARGUMENTS "${folder}/examples/traces/stalled_solver.json.gz" ${PROJECT_VERSION})

  file(READ "${folder}/c/library.ptx" ptx HEX)
  string(REGEX REPLACE "(..)" "0x\\1," ptx "${ptx}")
  file(CONFIGURE OUTPUT ${release}/generated/library_ptx.h CONTENT "static const char library_ptx[] = {${ptx}0};\n")
  released_program("${folder}/c/capture_test.c" HEADERS "${folder}/c")
  target_link_libraries(${program} PRIVATE abreast_cuda_headers)
  add_dependencies(${program} fake_cuda)
  set_tests_properties(${program} PROPERTIES SKIP_RETURN_CODE 77)
  abreast_add_test(${program}_on_fake COMMAND "${CMAKE_COMMAND}" -E env ABREAST_REQUIRE_GPU=1
    "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:fake_cuda>" $<TARGET_FILE:${program}>)

  # The rest are built with today's headers.
  released_program("${folder}/c/layout.c" NAME _today)

  file(GLOB sources "${folder}/snippets/*.c" "${folder}/examples/*.cpp")
  foreach(source IN LISTS sources)
    released_program("${source}")
    if(source MATCHES "/time_loop.cpp$")
      abreast_embed_kernels(${program} "${folder}/examples/heat.cu")
    endif()
  endforeach()

  released_program("${folder}/surface.cpp")
  if(MPI_FOUND)
    target_compile_definitions(${program} PRIVATE WITH_MPI)
    target_link_libraries(${program} PRIVATE MPI::MPI_CXX)
  endif()

  file(GLOB snippets "${folder}/snippets/*.inc")
  set(tests "")
  foreach(snippet IN LISTS snippets)
    cmake_path(GET snippet STEM stem)
    string(APPEND tests "TEST_F(Released, ${stem}) {\n#include \"${snippet}\"\nab::wait();\n}\n")
  endforeach()
  file(CONFIGURE OUTPUT ${release}/generated/released_snippets.inc CONTENT "@tests@" @ONLY)
  released_program("${CMAKE_CURRENT_SOURCE_DIR}/snippets_test.cpp" ARGUMENTS --gtest_brief=1)
  target_link_libraries(${program} PRIVATE GTest::gtest_main)
endforeach()
