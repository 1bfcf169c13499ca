add_executable(kernels kernels.cpp)
target_link_libraries(kernels PRIVATE headroom_ops headroom_settings)
set_target_properties(kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)
