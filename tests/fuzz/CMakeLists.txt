# Other builds only compile it, which lets clang-tidy see it.
if(NOT ABREAST_BUILD_FUZZER)
  add_library(explain_fuzzer OBJECT EXCLUDE_FROM_ALL explain_fuzzer.cpp)
else()
  add_executable(explain_fuzzer explain_fuzzer.cpp)
  target_link_options(explain_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
target_link_libraries(explain_fuzzer PRIVATE abreast_explain abreast_warnings)
