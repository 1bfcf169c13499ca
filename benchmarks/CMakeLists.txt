# For images.py.
add_executable(image_loading image_loading.cpp)
target_link_libraries(image_loading PRIVATE headroom_settings)
set_target_properties(image_loading PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)
