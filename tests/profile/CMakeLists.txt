abreast_test(profile SANITIZED SOURCES profile_test.cpp doctor_test.cpp format_test.cpp LIBRARIES test_support abreast_doctor)
target_compile_options(profile_test PRIVATE -g1)
target_compile_definitions(profile_test PRIVATE "ABREAST_FORMATS=\"${PROJECT_SOURCE_DIR}/tests/traces/formats\"")
