#include "quant/precision.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <ranges>

#include "core/error.h"
#include "core/spelling.h"
#include "core/unicode.h"
#include "quant/bitsandbytes.h"
#include "quant/ggml_types.h"
#include "quant/gguf_presets.h"
#include "quant/server_format.h"

namespace bistable {
namespace {

struct Catalogue {
  std::deque<ServerFormat> formats;
  std::deque<Scheme> schemes;
  std::vector<Precision> precisions{{"fp32", at::kFloat, nullptr}, {"bf16", at::kBFloat16, nullptr}};

  Catalogue() {
    add(for_projections(int8_format()), at::kBFloat16, "int8");
    for (const bool double_quantized : {false, true}) {
      add(for_projections(four_bit_format(FourBitType::kFp4, double_quantized)), at::kBFloat16, "fp4");
      add(for_projections(four_bit_format(FourBitType::kNf4, double_quantized)), at::kBFloat16, "nf4");
    }
    // BF16 cannot hold the values of these, and llama.cpp does not round them to it.
    add({"fp16", [](const Part&) { return &cast_format(at::kHalf); }}, at::kFloat, "fp16");
    for (Scheme& preset : has_ggml() ? gguf_presets() : std::vector<Scheme>())
      add(std::move(preset), at::kFloat, "GGUF");

    using enum ServerFormat::Element;
    constexpr int64_t kWhole = ServerFormat::kWhole;
    add_server("fp8", {kFp8, 1, kWhole}, "FP8");
    add_server("fp8-tensor", {kFp8, kWhole, kWhole}, "FP8");
    add_server("fp8-block", {kFp8, 128, 128}, "FP8");
    add_server("int4", {kInt4, 1, 128}, "INT4");
    add_server("int4-g64", {kInt4, 1, 64}, "INT4");
    add_server("int4-g32", {kInt4, 1, 32}, "INT4");
    add_server("mxfp4", {kMxfp4, 1, 32}, "MXFP4");
    add_server("nvfp4", {kNvfp4, 1, 16}, "NVFP4");
  }

  void add(Scheme scheme, at::ScalarType type, std::string_view family) {
    const Scheme& kept = schemes.emplace_back(std::move(scheme));
    precisions.push_back({kept.name, type, &kept, family});
  }

  void add_server(const char* name, ServerFormat::Layout layout, std::string_view family) {
    add(for_projections(formats.emplace_back(name, layout)), at::kBFloat16, family);
  }
};

}  // namespace

const std::vector<Precision>& all_precisions() {
  static const Catalogue catalogue;
  return catalogue.precisions;
}

const Precision& find_precision(std::string_view name) {
  const std::vector<Precision>& precisions = all_precisions();
  const auto found =
      std::ranges::find(precisions, fold_case(name), [](const Precision& known) { return fold_case(known.name); });
  if (found == precisions.end()) {
    const auto names = precisions | std::views::transform(&Precision::name);
    fail("unknown precision {}{}: use one of {}{}", excerpt(name),
         suggestion(name, std::vector(names.begin(), names.end())), fmt::join(names, ", "),
         has_ggml() ? "" : ". This build has no ggml, and so no GGUF presets");
  }
  return *found;
}

std::vector<const Precision*> find_precisions(const std::vector<std::string>& names) {
  std::vector<const Precision*> found;
  for (const std::string& name : names) {
    for (const Precision& precision : all_precisions()) {
      const bool is_named =
          fold_case(name) == "all" ? precision.scheme != nullptr : &precision == &find_precision(name);
      if (is_named && std::ranges::count(found, &precision) == 0) found.push_back(&precision);
    }
  }
  return found;
}

std::vector<const Scheme*> find_schemes(const std::vector<std::string>& names) {
  std::vector<const Scheme*> schemes;
  for (const Precision* precision : find_precisions(names)) {
    if (precision->scheme == nullptr)
      fail("{} is not a quantization scheme, such as int8, nf4 or Q8_0", precision->name);
    schemes.push_back(precision->scheme);
  }
  return schemes;
}

}  // namespace bistable
