cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(abreast REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE abreast::abreast)
abreast_embed_kernels(consumer kernels/answer.cu OPTIONS -DEXTRA=2 --use_fast_math)
