abreast_room(trace
  SOURCES builder.cpp byte_source.cpp database.cpp json_framer.cpp kineto_event.cpp kineto_reader.cpp names.cpp
    nsight_reader.cpp read.cpp
  LIBRARIES simdjson::simdjson SQLite::SQLite3 ZLIB::ZLIB)
