abreast_test(schedule SANITIZED SOURCES batcher_test.cpp hazards_test.cpp lanes_test.cpp order_test.cpp tuner_test.cpp
  LIBRARIES abreast_schedule rapidcheck)
