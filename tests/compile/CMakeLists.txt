add_subdirectory(../kernels/batching batching_corpus)

abreast_test(compile
  SOURCES batching_test.cpp cache_test.cpp compiler_test.cpp fusion_test.cpp versions_test.cpp
  LIBRARIES abreast_compile batching_corpus)
target_compile_definitions(compile_test PRIVATE "ABREAST_ROOT=\"${PROJECT_SOURCE_DIR}\"")
