abreast_room(system SOURCES programs.cpp ranks.cpp symbols.cpp temporary_folder.cpp text_decoder.cpp LIBRARIES abreast_utf8)
