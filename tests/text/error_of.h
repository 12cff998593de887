#pragma once

#include <string>

#include "core/error.h"

namespace bistable {

// The message of the Error that `action` throws; empty if it throws none.
template <typename Action>
std::string error_of(Action action) try {
  static_cast<void>(action());
  return {};
} catch (const Error& error) {
  return error.what();
}

}  // namespace bistable
