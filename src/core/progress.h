#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace bistable {

// Sends spdlog's messages to stderr, and turns progress on. Until then the library is silent.
void start_logging(bool quiet);

// Shows a job's progress and time left on stderr: a bar on a terminal, a line now and then elsewhere.
class Progress {
 public:
  Progress(std::string label, int64_t total);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void set(int64_t done, std::string_view detail = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bistable
