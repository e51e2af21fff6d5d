abreast_test(loader SOURCES nvidia_folders_test.cpp LIBRARIES abreast_loader)
