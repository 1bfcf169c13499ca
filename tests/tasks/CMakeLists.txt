# For the parity tests.
add_executable(gpt2_logits gpt2_logits.cpp)
target_link_libraries(gpt2_logits PRIVATE headroom_tasks)
add_executable(vit_probe vit_probe.cpp)
target_link_libraries(vit_probe PRIVATE headroom_tasks)
