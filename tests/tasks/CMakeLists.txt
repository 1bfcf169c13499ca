# For the parity tests.
add_executable(gpt2_logits gpt2_logits.cpp)
target_link_libraries(gpt2_logits PRIVATE headroom_tasks)
add_executable(nmt_scores nmt_scores.cpp)
target_link_libraries(nmt_scores PRIVATE headroom_data)
add_executable(vit_probe vit_probe.cpp)
target_link_libraries(vit_probe PRIVATE headroom_tasks)
