abreast_room(device SOURCES host_memory.cpp USES program)
