# It runs on a GPU, or with none on the CPU device, and again on the fake driver.
abreast_test(replay SOURCES replay_test.cpp LIBRARIES abreast::abreast ${CMAKE_DL_LIBS})
add_dependencies(replay_test fake_cuda fake_cupti)
abreast_add_test(replay_on_fake COMMAND "${CMAKE_COMMAND}" -E env ABREAST_REQUIRE_GPU=1 ABREAST_DEVICE=cuda
  "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:fake_cuda>" "LD_PRELOAD=$<TARGET_FILE:fake_cupti>" $<TARGET_FILE:replay_test>)

abreast_test(comparison SOURCES comparison_test.cpp LIBRARIES abreast_watch)
