abreast_room(loader SOURCES shared_library.cpp LIBRARIES ${CMAKE_DL_LIBS})
