abreast_room(watch SOURCES comparison.cpp replayed.cpp replayer.cpp replays.cpp watch.cpp words.cpp USES calls cuda device front loader passes program replay scope)
