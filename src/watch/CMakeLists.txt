abreast_room(watch SOURCES comparison.cpp replayer.cpp replays.cpp watch.cpp words.cpp USES calls cuda device loader passes program replay scope)
