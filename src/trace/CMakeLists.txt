abreast_room(trace
  SOURCES builder.cpp byte_source.cpp database.cpp json_framer.cpp json_text.cpp kineto_event.cpp kineto_reader.cpp
    memory_uses.cpp mending.cpp names.cpp nsight_reader.cpp read.cpp spool_reader.cpp writer.cpp xla_events.cpp
  USES spool system
  LIBRARIES simdjson::simdjson SQLite::SQLite3 ZLIB::ZLIB)
