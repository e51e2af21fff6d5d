abreast_room(program SOURCES durations.cpp printing.cpp program.cpp LIBRARIES abreast_boost)
