#pragma once

#include <fmt/format.h>
#include <fmt/std.h>

#include <stdexcept>
#include <utility>

namespace bistable {

// A failure that the user can act on. Its message names the file, the place and the cause, on one line.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace bistable
