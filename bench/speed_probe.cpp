// Times work that no command does by itself, and prints JSON:
//   speed_probe weights MODEL SCRATCH
//   speed_probe divergence MODEL QUANTIZED TEXT WINDOWS
//   speed_probe loss MODEL PRECISION TEXT WINDOWS
#include <ATen/ops/zeros.h>

#include <chrono>
#include <iostream>
#include <numeric>

#include "audit/divergence.h"
#include "data/chat.h"
#include "generate/score.h"
#include "kernels/device.h"
#include "kernels/machine.h"
#include "model/checkpoint_writer.h"
#include "model/stored_weights.h"

namespace bistable {
namespace {

template <typename Work>
double seconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Json time_weights(const Checkpoint& model, const fs::path& scratch) {
  const auto schemes = find_schemes({"int8", "fp4", "nf4"});
  double boxes = 0, quantizing = 0, widths = 0, codes = 0;
  int64_t weights = 0;
  for (const Part& part : all_parts(model.architecture())) {
    const Format* const format = schemes.back()->format_for(part);
    if (format == nullptr) continue;
    const at::Tensor weight = model.tensor(part.name);
    Encoded encoded;
    Box box;
    quantizing += seconds_for([&] { encoded = format->encode_as_stored(weight); });
    boxes += seconds_for([&] { box = box_around(weight, part, schemes); });
    codes += encoded.codes.sum().item<double>();
    widths += box.upper.to(at::kFloat).sub(box.lower).sum().item<double>();
    weights += weight.numel();
  }
  const at::Tensor from = at::zeros({int64_t{1} << 28}, at::kByte);
  const at::Tensor to = from.clone();
  const double copying = seconds_for([&] { to.copy_(from); });
  const double twin = seconds_for([&] {
    const Twin drawn(model, Random(0, "twin"));
    write_changed_copy(scratch, model, [&](const std::string& name) { return drawn.tensor(name); });
  });
  return {{"boxes", boxes},
          {"quantizing", quantizing},
          {"twin", twin},
          {"weights", weights},
          {"widths", widths},
          {"codes", codes},
          {"copied_bytes_per_second", static_cast<double>(from.numel()) / copying}};
}

// llama-perplexity's, of which it scores the second half.
std::vector<Sequence> windows_of(const Checkpoint& model, const fs::path& text, int64_t count) {
  constexpr int64_t kWindow = 512;
  constexpr int64_t kUnscored = (kWindow / 2) + 1;
  const Tokens tokens = Chat(model.companions(), model.architecture().vocabulary).encode(read_file(text), false);
  std::vector<Sequence> windows;
  for (auto start = tokens.begin(); std::ssize(windows) < count && tokens.end() - start >= kWindow; start += kWindow)
    windows.emplace_back(Tokens(start, start + kUnscored), std::span(start + kUnscored, start + kWindow));
  return windows;
}

double mean_loss(const Checkpoint& model, const Precision& precision, std::span<const Sequence> windows) {
  const std::vector<double> sums = score(*weights_for_generation(model, precision, at::kCPU), windows, "");
  return std::reduce(sums.begin(), sums.end()) / static_cast<double>(std::ssize(windows) * windows[0].scored_length());
}

Json distance(const Checkpoint& model, const fs::path& quantized, std::span<const Sequence> windows) {
  const auto copy = open_quantized(quantized);
  const std::array variants{Variant{copy.get(), nullptr, &find_precision("bf16")}};
  const Distance found = measure_divergence(model, variants, windows, at::kCPU, "")[0];
  return {{"divergence", mean_of(found.divergence)}, {"agreement", found.agreement}};
}

}  // namespace
}  // namespace bistable

int main(int count, char** given) try {
  using namespace bistable;
  const std::vector<std::string> words(given + 1, given + count);
  prepare_process();
  const Checkpoint model(words.at(1));
  const auto windows = [&] { return windows_of(model, words.at(3), std::stoi(words.at(4))); };
  if (words[0] == "weights") std::cout << time_weights(model, words.at(2));
  if (words[0] == "divergence") std::cout << distance(model, words.at(2), windows());
  if (words[0] == "loss") std::cout << Json(mean_loss(model, find_precision(words.at(2)), windows()));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
