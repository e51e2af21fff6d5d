abreast_test(ptx SOURCES conduct_test.cpp effects_test.cpp fatbin_test.cpp hidden_writes_test.cpp LIBRARIES abreast_compile abreast_ptx test_support)
target_compile_definitions(ptx_test PRIVATE "ABREAST_ROOT=\"${PROJECT_SOURCE_DIR}\"")
