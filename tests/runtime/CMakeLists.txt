# One suite for every device: the CPU, a GPU, and the CUDA device over a fake driver.
abreast_test(runtime SANITIZED
  SOURCES
    arguments_test.cpp effects_test.cpp errors_test.cpp fusion_test.cpp host_tasks_test.cpp kernels_test.cpp memory_test.cpp numbers_test.cpp other_libraries_test.cpp
    plans_test.cpp random_programs_test.cpp scheduling_test.cpp suites.cpp threads_test.cpp urgency_test.cpp
  LIBRARIES test_support rapidcheck)

# It replaces operator new, which the sanitizers do too.
abreast_test(footprint SOURCES footprint_test.cpp LIBRARIES abreast_engine abreast_front)

abreast_test(process SOURCES process_test.cpp LIBRARIES test_support)
