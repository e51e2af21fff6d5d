abreast_test(host_module SANITIZED SOURCES building_test.cpp describing_test.cpp running_test.cpp LIBRARIES abreast_cpu)
