#pragma once

namespace headroom::tasks {

void gpt2_finetune(int argc, const char* const* argv);
void gpt2_generate(int argc, const char* const* argv);
void gpt2_tokenize(int argc, const char* const* argv);

}  // namespace headroom::tasks
