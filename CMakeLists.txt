cmake_minimum_required(VERSION 4.4)
project(headroom VERSION 0.1.0 LANGUAGES CXX)

option(HEADROOM_TESTS "Build the tests" OFF)
set(HEADROOM_CUDA_ARCHITECTURES "" CACHE STRING
    "Cards to compile the CUDA kernels for, such as 75;90, or 'all'. Empty: no CUDA kernels")
option(HEADROOM_ANY_COMPILER "Try another C++23 compiler, on a machine where GCC 16 cannot be installed" OFF)

if(NOT HEADROOM_ANY_COMPILER AND
   NOT (CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 16))
  message(FATAL_ERROR "Headroom needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} "
    "${CMAKE_CXX_COMPILER_VERSION}. Delete ${PROJECT_BINARY_DIR}, and name the compiler in CXX")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE})
endif()

if(SKBUILD)
  set(HEADROOM_PYTHON ${Python_EXECUTABLE} CACHE STRING "")
endif()
include(third_party/dependencies.cmake)
if(SKBUILD)
  include(packaging/wheel.cmake)
else()
  # Installed commands find the libraries that they were built with.
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
  set(CMAKE_INSTALL_RPATH ${TORCH_ROOT}/lib ${library_folders})
endif()

include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/modules)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
# A newer compiler's new warning must not stop a user's build, so only developers' builds fail on one.
if(HEADROOM_TESTS AND NOT HEADROOM_ANY_COMPILER)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>")
endif()

# A folder is a library `headroom_NAME` of the .cpp files that the patterns match.
function(headroom_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  add_library(headroom_${name} STATIC ${sources})
  target_link_libraries(headroom_${name} PUBLIC ${arg_USES})
  target_compile_features(headroom_${name} PUBLIC cxx_std_23)
  set_target_properties(headroom_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS headroom_${name} EXPORT modules
    DESTINATION lib COMPONENT development INCLUDES DESTINATION include/headroom)
endfunction()

# For a command or a shared library. To change an RPATH while installing, CMake would pad it with empty entries, and
# those make the loader take libraries from the user's current folder.
function(headroom_install target folder)
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} DESTINATION ${folder} COMPONENT commands)
endfunction()

add_subdirectory(modules)
add_subdirectory(data)
add_subdirectory(app)
add_subdirectory(packaging)

if(HEADROOM_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
