headroom_library(runtime SOURCES runtime/*.cpp
  USES third_party::torch third_party::xxhash third_party::json OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS})

if(HEADROOM_CUDA_ARCHITECTURES)
  add_subdirectory(ops/cuda)
endif()
