#include "audit/tensor_match.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <optional>

namespace bistable {
namespace {

using Kind = TensorMatch::Kind;

// Neighbours in a row share a scale in every format that we can round to.
constexpr int64_t kGroup = 16;
// Against our own rounding's. An importance matrix buys some columns' accuracy with that of others.
constexpr double kMostRowError = 4;
constexpr double kMostTensorError = 2;
constexpr double kMostGroupError = 1.25;
// One bit a weight leaves 0.6, and unrelated weights 1.4.
constexpr double kMostDecodedError = 0.85;

double relative_error(const at::Tensor& weights, const at::Tensor& found) {
  return found.sub(weights).norm(2, {-1}).to(at::kDouble).norm().item<double>() /
         std::max(weights.norm(2, {-1}).to(at::kDouble).norm().item<double>(), 1e-30);
}

bool is_own_rounding(const at::Tensor& original, const at::Tensor& found, const Format& format) {
  const auto agrees = [&](const Profile& profile, int64_t rows) {
    const at::Tensor some = original.slice(0, 0, rows);
    return format.decode(format.encode(some, profile), some.sizes(), at::kFloat).equal(found.slice(0, 0, rows));
  };
  return std::ranges::any_of(format.profiles(), [&](const Profile& profile) {
    return (!format.rounds_rows_apart() || agrees(profile, 64)) && agrees(profile, original.size(0));
  });
}

struct Places {
  int64_t first_row, width;

  std::string operator()(int64_t index) const {
    return fmt::format("row {}, column {}", first_row + (index / width), index % width);
  }
};

// Whatever scale a quantizer picks, it never puts the smaller of two weights that share it above the greater.
std::optional<std::string> find_disorder(const at::Tensor& weights, const at::Tensor& found, Places place_of) {
  const int64_t size = std::gcd(weights.size(1), kGroup);
  const auto* const before = weights.const_data_ptr<float>();
  const auto* const after = found.const_data_ptr<float>();
  const int64_t total = weights.numel();
  int64_t first = total;
  int64_t count = 0;
#pragma omp parallel for reduction(min : first) reduction(+ : count)
  for (int64_t start = 0; start < total; start += size) {
    int swapped = 0;
    for (int64_t i = start; i < start + size; ++i) {
#pragma omp simd reduction(| : swapped)
      for (int64_t j = start; j < start + size; ++j)
        swapped |= static_cast<int>(before[i] < before[j]) & static_cast<int>(after[i] > after[j]);
    }
    if (swapped != 0) first = std::min(first, start);
    count += swapped;
  }
  if (count == 0) return std::nullopt;
  return fmt::format("{} of its groups of {} weights are in an order that no rounding gives, the first at {}", count,
                     size, place_of(first));
}

// The first row of `errors` that is longer than `factor` times the same row of `expected`.
std::optional<int64_t> first_excess(const at::Tensor& errors, const at::Tensor& expected, double factor) {
  const at::Tensor allowed = expected.norm(2, {1}).mul(factor);
  const at::Tensor excess = errors.norm(2, {1}).gt(allowed.add(allowed.median(), 0.1)).nonzero();
  return excess.numel() == 0 ? std::nullopt : std::optional(excess[0].item<int64_t>());
}

std::optional<std::string> find_excess(const at::Tensor& weights, const at::Tensor& found, const at::Tensor& ours,
                                       double error, Places place_of) {
  const at::Tensor errors = found.sub(weights);
  const at::Tensor expected = ours.sub(weights);
  if (const double ratio = error / std::max(relative_error(weights, ours), 1e-30); ratio > kMostTensorError)
    return fmt::format("it is {:.1f} times as far from the model's as our rounding is", ratio);
  if (const auto row = first_excess(errors, expected, kMostRowError))
    return fmt::format("row {} is far from the model's", place_of.first_row + *row);

  // A quantizer that agrees with ours nearly everywhere differs only at ties, which cost nothing.
  const int64_t size = std::gcd(weights.size(1), kGroup);
  const auto grouped = [&](const at::Tensor& matrix) { return matrix.reshape({-1, size}); };
  if (grouped(found.eq(ours)).all(1).to(at::kFloat).mean().item<double>() < 0.9) return std::nullopt;
  const auto group = first_excess(grouped(errors), grouped(expected), kMostGroupError);
  if (!group) return std::nullopt;
  return fmt::format("it is our own rounding nearly everywhere, but worse at {}", place_of(*group * size));
}

bool is_cast(const Format* format) {
  return std::ranges::any_of(kLoadTypes, [&](const auto& type) { return format == &cast_format(type.value); });
}

}  // namespace

TensorMatch match_tensor(const at::Tensor& original, const at::Tensor& found, const Format* format, int64_t first_row) {
  if (original.dim() == 1) return match_tensor(original.unsqueeze(0), found.unsqueeze(0), format, first_row);
  const at::Tensor weights = original.to(at::kFloat);
  const double error = relative_error(weights, found);
  if (format == nullptr) {
    if (error <= kMostDecodedError) return {Kind::kDecoded, error};
    return {Kind::kAltered, error, "it hardly resembles the model's"};
  }
  if (is_own_rounding(original, found, *format)) return {Kind::kIdentical, error};
  const at::Tensor ours = format->round(original, at::kFloat);
  const Places place_of{first_row, weights.size(1)};
  if (is_cast(format)) {
    const at::Tensor differs = found.ne(ours).flatten();
    return {Kind::kAltered, error,
            fmt::format("{} of its values differ from the model's, the first at {}",
                        differs.count_nonzero().item<int64_t>(),
                        place_of(differs.view(at::kByte).argmax().item<int64_t>()))};
  }
  std::optional<std::string> fault = find_disorder(weights, found.contiguous(), place_of);
  if (!fault) fault = find_excess(weights, found, ours, error, place_of);
  return {fault ? Kind::kAltered : Kind::kPlausible, error, fault.value_or("")};
}

}  // namespace bistable
