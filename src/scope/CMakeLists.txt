abreast_room(scope SOURCES scope.cpp USES device program)
