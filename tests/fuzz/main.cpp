// libFuzzer's entry. READER names the reader, and its seeds are written to the corpus, which is the last argument.
#include "core/environment.h"
#include "fuzz/readers.h"
#include "kernels/device.h"

namespace {

const bistable::fuzz::Reader* chosen = nullptr;

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  using namespace bistable;
  set_threads(1);
  chosen = &fuzz::readers().at(variable({"READER"}).value_or(""));
  const fs::path corpus = (*arguments)[*count - 1];
  for (int number = 0; const std::string& seed : chosen->seeds()) {
    if (fs::is_directory(corpus)) write_file(corpus / fmt::format("seed-{}", ++number), seed);
  }
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  bistable::fuzz::refusal_of(*chosen, {bytes, size});
  return 0;
}
