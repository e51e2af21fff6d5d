abreast_room(replay SOURCES recurring_windows.cpp stored_graph.cpp tuner.cpp
  USES device passes program LIBRARIES Threads::Threads)
