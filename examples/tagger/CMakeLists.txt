cmake_minimum_required(VERSION 4.4)
project(tagger LANGUAGES CXX)

find_package(headroom 0.1 REQUIRED)
add_executable(tagger-train tagger.cpp)
target_link_libraries(tagger-train PRIVATE headroom::train headroom::nn)
