abreast_room(ptx
  SOURCES
    conduct.cpp control_flow.cpp edits.cpp effects.cpp fatbin.cpp fatbin_index.cpp flow_reader.cpp meetings.cpp module.cpp
    names.cpp reach.cpp tokens.cpp value_flow.cpp
  USES program system
  LIBRARIES abreast_boost abreast_unpacking)
