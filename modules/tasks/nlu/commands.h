#pragma once

namespace headroom::tasks {

void nlu_train(int argc, const char* const* argv);
void nlu_parse(int argc, const char* const* argv);

}  // namespace headroom::tasks
