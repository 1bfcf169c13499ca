# Libraries that stand in for NVIDIA's, under their names, and one that makes writes fail.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stand_ins)

add_library(stand_in_driver SHARED driver.cpp)
add_library(stand_in_nvml SHARED nvml.cpp)
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(stand_in_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
add_library(failing_disk MODULE failing_disk.cpp)

# A test that links this has them loaded before it looks for the real ones.
add_library(stand_ins INTERFACE)
target_link_libraries(stand_ins INTERFACE -Wl,--no-as-needed stand_in_driver stand_in_nvml)
