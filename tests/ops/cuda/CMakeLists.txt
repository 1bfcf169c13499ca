# One set of test bodies, on three machines: the kernels' source compiled for the host (cuda_host_test), a copy
# of it with planted faults (cuda_faults_test), and the real library on a GPU (cuda_device_test).

set(kernel_folder ${PROJECT_SOURCE_DIR}/modules/ops/cuda)
file(GLOB kernel_files RELATIVE ${kernel_folder} CONFIGURE_DEPENDS ${kernel_folder}/*.cu ${kernel_folder}/*.cuh)
list(REMOVE_ITEM kernel_files device.cu hardware.cuh)  # shim/ stands in for these

file(GLOB bodies CONFIGURE_DEPENDS *_test.cpp)
list(FILTER bodies EXCLUDE REGEX "/gpu_[^/]*$")
add_library(cuda_test_bodies OBJECT arrays.cpp ${bodies})
target_link_libraries(cuda_test_bodies PUBLIC third_party::gtest Threads::Threads)
target_compile_options(cuda_test_bodies PRIVATE -O1)

add_library(cuda_emulator OBJECT shim/emulator.cpp shim/instructions.cpp shim/machine.cpp ${kernel_folder}/kernels.cpp)
target_include_directories(cuda_emulator BEFORE PUBLIC shim)

# `root`/ops/cuda holds the kernels.
function(emulated_kernels target root)
  list(TRANSFORM kernel_files PREPEND ${root}/ops/cuda/ OUTPUT_VARIABLE sources)
  list(FILTER sources INCLUDE REGEX "\\.cu$")
  set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
  add_executable(${target} ${sources})
  target_include_directories(${target} BEFORE PRIVATE shim ${root})
  set(sanitizers -fsanitize=address,alignment -fno-sanitize-recover=all)
  target_compile_options(${target} PRIVATE ${sanitizers} -Og -g1 -fno-strict-aliasing -Wno-unknown-pragmas)
  target_link_options(${target} PRIVATE ${sanitizers})
  target_link_libraries(${target} PRIVATE cuda_test_bodies cuda_emulator)
endfunction()

emulated_kernels(cuda_host_test ${PROJECT_SOURCE_DIR}/modules)
foreach(architecture 75 80)
  add_test(NAME cuda_host_sm_${architecture} COMMAND cuda_host_test --gtest_brief=1)
  set_tests_properties(cuda_host_sm_${architecture} PROPERTIES
    ENVIRONMENT HEADROOM_EMULATED_ARCHITECTURE=${architecture})
endforeach()

include(faults.cmake)

add_executable(cuda_device_test gpu_machine.cpp gpu_matmul_test.cpp gpu_repeat_test.cpp)
target_link_libraries(cuda_device_test PRIVATE cuda_test_bodies ${CMAKE_DL_LIBS})
if(TARGET headroom_cuda)
  add_dependencies(cuda_device_test headroom_cuda)
  add_test(NAME cuda_device COMMAND cuda_device_test --gtest_brief=1)
  set_tests_properties(cuda_device PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: there is no GPU")
endif()
