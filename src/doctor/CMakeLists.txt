abreast_room(doctor SOURCES doctor.cpp live_test.cpp settings.cpp USES api loader profile system)
