cmake_minimum_required(VERSION 3.21)
project(gate CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(bistable 0.1 REQUIRED)
endif()
add_executable(gate gate.cpp)
target_link_libraries(gate PRIVATE bistable::bistable)
