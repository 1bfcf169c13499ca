headroom_library(runtime SOURCES runtime/*.cpp
  USES third_party::torch third_party::xxhash third_party::json Threads::Threads ${CMAKE_DL_LIBS})
headroom_library(settings SOURCES settings/*.cpp
  USES headroom_data third_party::cxxopts third_party::toml third_party::yaml)
headroom_library(ops SOURCES ops/*.cpp ops/reference/*.cpp ops/cpu/*.cpp USES headroom_runtime third_party::highway)
headroom_library(formats SOURCES formats/*.cpp USES headroom_runtime)
headroom_library(nn SOURCES nn/*.cpp USES headroom_ops)
headroom_library(models SOURCES models/*.cpp USES headroom_nn)
headroom_library(decode SOURCES decode/*.cpp USES headroom_nn headroom_data)
headroom_library(ranks SOURCES ranks/*.cpp USES headroom_runtime third_party::gloo)
headroom_library(report SOURCES report/*.cpp USES headroom_runtime third_party::yaml)
headroom_library(train SOURCES train/*.cpp
  USES headroom_report headroom_ranks headroom_ops headroom_formats headroom_settings)
headroom_library(tasks SOURCES tasks/*/*.cpp USES headroom_train headroom_decode headroom_models)

add_library(headroom_torch SHARED extension/torch_ops.cpp)
target_link_libraries(headroom_torch PRIVATE headroom_ops)
# By the time that it is loaded, Python has the system's libstdc++, which may be older than our compiler's.
target_link_options(headroom_torch PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL LINKER:--no-undefined)
headroom_install(headroom_torch lib)

set_source_files_properties(settings/flags.cpp PROPERTIES COMPILE_DEFINITIONS HEADROOM_VERSION="${PROJECT_VERSION}")
set_source_files_properties(formats/hub.cpp PROPERTIES COMPILE_DEFINITIONS HEADROOM_PYTHON="${HEADROOM_PYTHON}")
set_source_files_properties(runtime/nvidia_driver.cpp extension/torch_ops.cpp PROPERTIES
  COMPILE_DEFINITIONS HEADROOM_TORCH_CUDA_VERSION=${TORCH_CUDA_VERSION})
set_source_files_properties(ops/cpu/table.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

if(HEADROOM_CUDA_ARCHITECTURES)
  add_subdirectory(ops/cuda)
endif()
set_source_files_properties(tasks/doctor/checks.cpp PROPERTIES COMPILE_DEFINITIONS
  "HEADROOM_VERSION=\"${PROJECT_VERSION}\";HEADROOM_CUDA_TOOLKIT=\"${cuda_toolkit}\";HEADROOM_CUDA_BUILT_FOR=${cuda_built_for}")
