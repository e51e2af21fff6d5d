abreast_test(ptx SOURCES effects_test.cpp hidden_writes_test.cpp LIBRARIES abreast_compile abreast_ptx test_support)
