abreast_room(schedule SOURCES batcher.cpp durations.cpp hazards.cpp lanes.cpp segments.cpp LIBRARIES abreast_boost)
