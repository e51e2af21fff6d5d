abreast_room(cpu USES device compile loader LIBRARIES Boost::context Threads::Threads)
