abreast_test(passes SANITIZED
  SOURCES fuse_test.cpp hazards_test.cpp lanes_test.cpp order_test.cpp passes_test.cpp program_test.cpp text.cpp tuner_test.cpp
  LIBRARIES abreast_passes abreast_replay rapidcheck)
