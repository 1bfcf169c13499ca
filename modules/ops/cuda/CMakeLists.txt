# libheadroom_cuda.so: the CUDA kernel table. It is free of LibTorch, and loaded only where a GPU is used.

if(HEADROOM_CUDA_ARCHITECTURES STREQUAL "all")
  set(CMAKE_CUDA_ARCHITECTURES 75)  # until the compiler's version is known
else()
  set(CMAKE_CUDA_ARCHITECTURES ${HEADROOM_CUDA_ARCHITECTURES})
endif()

# NVIDIA's wheels keep the runtime in lib/, where their nvcc does not look.
if(IS_ABSOLUTE "${CMAKE_CUDA_COMPILER}")
  cmake_path(SET wheel_libraries NORMALIZE "${CMAKE_CUDA_COMPILER}/../../lib")
  if(EXISTS ${wheel_libraries}/libcudart_static.a)
    set(ENV{LIBRARY_PATH} "${wheel_libraries}:$ENV{LIBRARY_PATH}")
    link_directories(${wheel_libraries})
  endif()
endif()
# Left alone, nvcc takes whatever gcc is on the PATH.
if(NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
endif()
enable_language(CUDA)

if(HEADROOM_CUDA_ARCHITECTURES STREQUAL "all")
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 120)
  endif()
endif()

# For headroom-doctor.
string(REGEX MATCHALL "[0-9]+" built_for "${CMAKE_CUDA_ARCHITECTURES}")
list(JOIN built_for , built_for)
set(cuda_built_for ${built_for} PARENT_SCOPE)
set(cuda_toolkit ${CMAKE_CUDA_COMPILER_VERSION} PARENT_SCOPE)

# The torch wheel's cuBLASLt is already in the process, so it comes first. A CPU-only wheel has none.
cmake_path(SET wheels NORMALIZE "${TORCH_ROOT}/../nvidia")
set(cublas_roots ${wheels}/cu13 ${wheels}/cublas)
foreach(directory ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  list(APPEND cublas_roots ${directory}/..)
endforeach()
find_library(cublaslt NAMES libcublasLt.so.13 libcublasLt.so.12 NAMES_PER_DIR
  HINTS ${cublas_roots} PATH_SUFFIXES lib lib64 NO_CACHE REQUIRED)
find_path(cublaslt_headers cublasLt.h HINTS ${cublas_roots} PATH_SUFFIXES include NO_CACHE REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cu *.cpp)
add_library(headroom_cuda SHARED ${sources})
# CUDA 12, which older cards and drivers need, has no C++23.
set_target_properties(headroom_cuda PROPERTIES
  CUDA_STANDARD 20 CUDA_EXTENSIONS OFF CUDA_RUNTIME_LIBRARY Static
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(headroom_cuda PRIVATE ${cublaslt})
target_link_options(headroom_cuda PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined)
headroom_install(headroom_cuda lib)

# Only matmul.cpp sees the wheel's headers, which may be of another version than the runtime that is linked.
set(headers ${cublaslt_headers} ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
list(TRANSFORM headers PREPEND -isystem)
set_source_files_properties(matmul.cpp PROPERTIES COMPILE_OPTIONS "${headers}")

if(HEADROOM_TESTS)
  target_compile_options(headroom_cuda PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings;-Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error>")
endif()
