abreast_room(watch
  SOURCES
    comparison.cpp lookout.cpp recording_lookout.cpp replayed.cpp replayer.cpp replays.cpp scope_lookout.cpp
    subscription.cpp watch.cpp words.cpp
  USES calls cuda device front loader passes program recorder replay scope system)
