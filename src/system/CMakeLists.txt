abreast_room(system SOURCES programs.cpp ranks.cpp symbols.cpp temporary_folder.cpp)
