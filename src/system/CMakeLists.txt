abreast_room(system SOURCES programs.cpp temporary_folder.cpp)
