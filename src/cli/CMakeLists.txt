abreast_room(cli SOURCES command.cpp doctor_command.cpp explain_command.cpp profile_command.cpp progress_line.cpp
  run_command.cpp run_report.cpp terminal.cpp
  USES doctor explain gate loader profile system trace LIBRARIES CLI11::CLI11)
target_compile_definitions(abreast_cli PRIVATE "ABREAST_VERSION=\"${PROJECT_VERSION}\"")

add_executable(abreast_command main.cpp)
target_link_libraries(abreast_command PRIVATE abreast_cli abreast_warnings)
set_target_properties(abreast_command PROPERTIES OUTPUT_NAME abreast RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(abreast_command abreast_injected)
if(TARGET abreast_preloaded)
  add_dependencies(abreast_command abreast_preloaded)
endif()
install(TARGETS abreast_command)
