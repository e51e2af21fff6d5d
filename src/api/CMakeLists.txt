abreast_room(api
  SOURCES array.cpp device_info.cpp host_task.cpp kernel.cpp runtime.cpp runtimes.cpp scope.cpp task.cpp urgent.cpp
  USES runtime cuda cpu system)
