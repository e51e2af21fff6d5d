abreast_test(host_module SANITIZED
  SOURCES building_test.cpp describing_test.cpp random_warps_test.cpp running_test.cpp warps_test.cpp
  LIBRARIES abreast_cpu)
abreast_embed_text(host_module_test warp_kernels warps.cu)

# Warps that run in step depend on how the compiler lays out code, so Clang is tried too.
find_program(ABREAST_TEST_CLANG NAMES clang++-22 clang++)
if(ABREAST_TEST_CLANG)
  abreast_add_test(warps_by_clang COMMAND "${CMAKE_COMMAND}" -E env "ABREAST_CXX=${ABREAST_TEST_CLANG}"
    $<TARGET_FILE:host_module_test> --gtest_brief=1 --gtest_filter=*Warps*)
endif()
