abreast_room(compile SOURCES disk_cache.cpp type_names.cpp USES device loader LIBRARIES Boost::headers)
