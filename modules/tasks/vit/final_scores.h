#pragma once

#include "data/image_set.h"
#include "tasks/vit/classifier.h"

namespace headroom::tasks {

// Loads the run's model/, and prints its scores by class on the validation and test images. They are also
// kept in scores.json, which spares a finished run from being scored again.
void report_final_scores(Classifier& model, const data::ImageSet& images, const fs::path& run,
                         const Machine& machine, bool validates);

}  // namespace headroom::tasks
