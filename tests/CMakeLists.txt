# A folder of tests is one program, `build/tests/NAME_test`.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

function(headroom_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE ${arg_USES} third_party::gtest Threads::Threads)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()

# For lint. The test builds it against the installed package.
add_executable(tagger EXCLUDE_FROM_ALL ../examples/tagger/tagger.cpp)
target_link_libraries(tagger PRIVATE headroom_train headroom_nn)

file(GLOB_RECURSE folders CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM folders ${CMAKE_CURRENT_LIST_FILE})
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
