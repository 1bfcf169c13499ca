# gpt2_finetune.cpp becomes build/bin/gpt2-finetune.
file(GLOB mains CONFIGURE_DEPENDS *.cpp)
foreach(main ${mains})
  cmake_path(GET main STEM stem)
  string(REPLACE "_" "-" command ${stem})
  add_executable(${command} ${main})
  target_link_libraries(${command} PRIVATE headroom_tasks)
  target_link_options(${command} PRIVATE LINKER:--as-needed)
endforeach()
