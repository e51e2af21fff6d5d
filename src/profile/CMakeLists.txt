abreast_room(profile
  SOURCES attribution.cpp cpu_spool.cpp debug_info.cpp kernel_uses.cpp profile.cpp program.cpp python_loops.cpp
    recorded_run.cpp symbols.cpp task_log.cpp
  USES device explain front loader program recorder system trace
  HIDES compile engine passes ptx replay
  LIBRARIES abreast_libdw ZLIB::ZLIB)
file(RELATIVE_PATH recorder_folder "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/abreast")
target_compile_definitions(abreast_profile PRIVATE "ABREAST_RECORDER_FOLDER=\"${recorder_folder}\"")
