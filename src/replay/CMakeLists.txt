abreast_room(replay SOURCES fused_rival.cpp recurring_windows.cpp stored_graph.cpp tuner.cpp
  USES device passes program LIBRARIES Threads::Threads)
