abreast_room(system SOURCES programs.cpp ranks.cpp temporary_folder.cpp)
