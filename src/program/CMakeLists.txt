abreast_room(program SOURCES boxes.cpp durations.cpp fusion.cpp printing.cpp program.cpp LIBRARIES abreast_boost)
