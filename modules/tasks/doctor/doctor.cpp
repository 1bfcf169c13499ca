#include <iostream>

#include "runtime/json.h"
#include "settings/command.h"
#include "settings/machine_options.h"
#include "tasks/doctor/commands.h"
#include "tasks/doctor/stress.h"

namespace headroom::tasks {
namespace {

struct DoctorSettings {
  bool json = false, stress = false, yes = false;
  double stress_time = 10;
  MachineSettings machine;
};

bool user_agrees() {
  std::cerr << "The stress test puts the device under full load. A computer with a weak power supply may "
               "switch off, so save your work first.\nGo on? [y/N] ";
  std::string answer;
  std::cin >> answer;
  std::ranges::transform(answer, answer.begin(), [](unsigned char c) { return std::tolower(c); });
  return answer == "y" || answer == "yes";
}

}  // namespace

void doctor(int argc, const char* const* argv) {
  DoctorSettings s;
  settings::Options options(
      "headroom-doctor",
      "Checks this computer, its driver and its cards, and says what to do about each fault.");
  options.add(s.json, {"json", "Print the findings as JSON, for a bug report"});
  options.add(s.stress,
              {"stress", "Then raise the load in steps, to find the one at which the computer fails"});
  options.add(s.stress_time,
              {.name = "stress-time", .help = "Of each step", .max = 3600, .unit = settings::Unit::seconds});
  options.add(s.yes, {"yes", "Start the stress test without asking"});
  settings::declare(options, s.machine);
  options.parse(argc, argv);

  Json findings = Json::array();
  int problems = 0;
  const auto report = [&](const Finding& finding) {
    const char* status = std::array{"ok", "warning", "problem"}.at(static_cast<size_t>(finding.status));
    problems += finding.status == Finding::Status::problem ? 1 : 0;
    findings.push_back({{"status", status}, {"subject", finding.subject}, {"text", finding.text}});
    if (!s.json)
      settings::write_output(fmt::format("{:<8} {:<9} {}\n", status, finding.subject, finding.text));
  };
  examine(s.machine, report);
  if (const std::optional<Finding> earlier = recall_stress()) report(*earlier);
  if (s.stress && (s.yes || user_agrees())) stress(s.machine, s.stress_time, report);
  if (s.json) settings::write_output(findings.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
  if (problems > 0) throw Failure("found {} problem{}", problems, problems == 1 ? "" : "s");
}

}  // namespace headroom::tasks
