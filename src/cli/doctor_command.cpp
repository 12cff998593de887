#include <fmt/ranges.h>

#include <memory>

#include "cli/commands.h"
#include "core/document.h"
#include "kernels/checks.h"
#include "kernels/device.h"
#include "kernels/machine.h"
#include "report/fields.h"
#include "report/table.h"

namespace bistable::cli {
namespace {

std::string doctor_summary(const Json& document) {
  Table libraries{{"library", "version"}, {}};
  for (const auto& [name, version] : document["libraries"].items())
    libraries.rows.push_back({name, version.is_null() ? "not in this build" : plain_value(version)});
  std::string text = fmt::format("Instruction sets: {}, {} BF16. Threads: {}.\n\n{}",
                                 fmt::join(document["instruction_sets"].get<std::vector<std::string>>(), ", "),
                                 document["bf16_instructions"] == true ? "with" : "without",
                                 document["threads"].get<int>(), to_text(libraries));
  for (const Json& device : document["devices"]) {
    Table checks{{"kernel", "against its definition"}, {}};
    for (const Json& check : device["checks"])
      checks.rows.push_back(
          {string_at(check, "kernel"), check["problem"].is_null() ? "passed" : string_at(check, "problem")});
    text += fmt::format("\n{}, with {:.1f} GB\n\n{}", string_at(device, "name"), number_at(device, "bytes") / 1e9,
                        to_text(checks));
  }
  return text;
}

void examine(const Output& output) {
  output.start();
  Json document = new_document("bistable-doctor", Json::object());
  document.update(describe_machine());
  bool passed = true;
  for (Json& device : document["devices"]) {
    for (const auto& [kernel, problem] : kernels::check_kernels(open_device(device["name"]))) {
      device["checks"].push_back({{"kernel", kernel}, {"problem", problem.empty() ? Json() : Json(problem)}});
      passed &= problem.empty();
    }
  }
  output.print(document, doctor_summary(document));
  if (!passed) throw CLI::RuntimeError(1);
}

}  // namespace

void add_doctor_command(CLI::App& app) {
  CLI::App* command =
      app.add_subcommand("doctor", "List devices and libraries, and check each kernel against its definition");
  auto output = std::make_shared<Output>();
  output->add_flags(*command);
  command->callback([output] { examine(*output); });
}

}  // namespace bistable::cli
