#include <CLI/ExtraValidators.hpp>

#include "cli/commands.h"
#include "kernels/device.h"
#include "pipeline/training.h"

namespace bistable::cli {

void add_hardware_flags(CLI::App& command, std::string& device, int64_t& threads) {
  command.add_option("--device", device, kDeviceHelp)->capture_default_str();
  command.add_option("--threads", threads, "CPU threads; 0 for one on each processor")
      ->check(CLI::Range(int64_t{0}, kMostThreads));
}

void share_among_ranks(CLI::App& command) {
  command.preparse_callback([](size_t /*arguments*/) {
    if (work_as_rank()) throw CLI::RuntimeError(0);
  });
}

}  // namespace bistable::cli
