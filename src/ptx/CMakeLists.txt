abreast_room(ptx
  SOURCES effects.cpp flow_reader.cpp module.cpp names.cpp reach.cpp tokens.cpp value_flow.cpp
  USES program system
  LIBRARIES abreast_boost)
