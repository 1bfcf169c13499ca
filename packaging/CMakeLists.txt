# The CMake package: find_package(headroom) gives headroom::train, headroom::nn and the other modules.

include(CMakePackageConfigHelpers)
configure_file(headroom-config.cmake.in headroom-config.cmake @ONLY)
write_basic_package_version_file(headroom-config-version.cmake COMPATIBILITY SameMinorVersion)

set(package DESTINATION lib/cmake/headroom COMPONENT development)
install(EXPORT modules NAMESPACE headroom:: ${package})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/headroom-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/headroom-config-version.cmake
  ../third_party/dependencies.cmake ../third_party/torch.cmake ${package})
install(DIRECTORY ../data ../modules/ DESTINATION include/headroom COMPONENT development
  FILES_MATCHING PATTERN *.h PATTERN formulas.inc)
