#include <CLI/ExtraValidators.hpp>

#include "cli/commands.h"
#include "kernels/device.h"

namespace bistable::cli {

void Hardware::add_flags(CLI::App& command) {
  command.add_option("--device", device_, "cpu, cuda or cuda:N")->capture_default_str();
  command.add_option("--threads", threads_, "CPU threads; 0 for one on each processor")->check(CLI::Range(0, 1024));
}

at::Device Hardware::open() const {
  set_threads(threads_);
  return open_device(device_);
}

}  // namespace bistable::cli
