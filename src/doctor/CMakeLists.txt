abreast_room(doctor SOURCES doctor.cpp libraries.cpp live_test.cpp settings.cpp USES api compile loader profile system)
