abreast_room(doctor SOURCES doctor.cpp libraries.cpp live_test.cpp settings.cpp
  USES compile front loader profile system trace)
