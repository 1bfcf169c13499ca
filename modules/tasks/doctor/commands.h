#pragma once

namespace headroom::tasks {

void doctor(int argc, const char* const* argv);

}  // namespace headroom::tasks
