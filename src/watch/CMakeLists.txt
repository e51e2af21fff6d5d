abreast_room(watch SOURCES comparison.cpp replayer.cpp watch.cpp words.cpp USES calls cuda device loader passes program replay)
