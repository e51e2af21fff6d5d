abreast_room(schedule
  SOURCES batcher.cpp durations.cpp hazards.cpp lanes.cpp segments.cpp sides.cpp tuner.cpp
  LIBRARIES abreast_boost)
