# Under pip. The CUDA kernels are compiled as scripts/run would, and the launcher finds torch at each start.

execute_process(
  COMMAND ${CMAKE_COMMAND} -E env HEADROOM_PYTHON=${HEADROOM_PYTHON} bash ${CMAKE_CURRENT_LIST_DIR}/cuda-settings.sh
  OUTPUT_VARIABLE cuda_settings COMMAND_ERROR_IS_FATAL ANY)
if(cuda_settings MATCHES "^([^\n]+)\n([^\n]+)")
  set(HEADROOM_CUDA_ARCHITECTURES ${CMAKE_MATCH_1})
  set(CMAKE_CUDA_COMPILER ${CMAKE_MATCH_2})
endif()
