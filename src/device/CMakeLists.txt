abreast_room(device SOURCES host_memory.cpp stored_step.cpp USES schedule)
