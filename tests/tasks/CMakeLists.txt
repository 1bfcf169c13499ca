# For the parity tests.
add_executable(gpt2_logits gpt2_logits.cpp)
target_link_libraries(gpt2_logits PRIVATE headroom_tasks)
