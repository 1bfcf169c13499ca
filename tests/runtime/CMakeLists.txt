headroom_test(runtime SOURCES *_test.cpp USES headroom_runtime)

add_library(stand_in_driver MODULE stand_in_driver.cpp)
target_compile_definitions(runtime_test PRIVATE STAND_IN_DRIVER="$<TARGET_FILE:stand_in_driver>")
set_target_properties(stand_in_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(runtime_test stand_in_driver)
