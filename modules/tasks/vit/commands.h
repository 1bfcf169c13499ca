#pragma once

namespace headroom::tasks {

void vit_train(int argc, const char* const* argv);
void vit_classify(int argc, const char* const* argv);

}  // namespace headroom::tasks
