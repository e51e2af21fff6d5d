file(GLOB passes CONFIGURE_DEPENDS *.cpp)
abreast_room(passes SOURCES ${passes} USES program)
