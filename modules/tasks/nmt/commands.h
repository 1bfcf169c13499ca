#pragma once

namespace headroom::tasks {

void nmt_train(int argc, const char* const* argv);
void nmt_translate(int argc, const char* const* argv);
void nmt_vocab(int argc, const char* const* argv);

}  // namespace headroom::tasks
