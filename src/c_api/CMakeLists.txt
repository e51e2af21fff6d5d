abreast_room(c_api
  SOURCES arrays.cpp caller.cpp captures.cpp covariance.cpp devices.cpp foreign_launches.cpp handle_table.cpp kernels.cpp
    operands.cpp reports.cpp scopes.cpp waits.cpp
  USES cov explain front profile)
target_compile_definitions(abreast_c_api PRIVATE "ABREAST_VERSION=\"${PROJECT_VERSION}\"")
