#include <ATen/ops/stack.h>

#include "core/error.h"
#include "core/unicode.h"
#include "kernels/device.h"
#include "model/saved_rounding.h"
#include "model/stored_tensor.h"
#include "quant/server_format.h"

namespace bistable {
namespace {

using enum ServerFormat::Element;

// From the `weights` of one of the config's groups.
ServerFormat described_format(Json weights) {
  const auto unsupported = [&] { fail("the quantization {} is not supported", excerpt(dump_json(weights, -1), 400)); };
  const auto size = [&](const Json& value) {
    if (!value.is_number_integer() || value < 1 || value > 65536) unsupported();
    return value.get<int64_t>();
  };
  const Json strategy = weights["strategy"];
  ServerFormat::Layout layout{kFp8, strategy == "tensor" ? ServerFormat::kWhole : 1, ServerFormat::kWhole,
                              weights["symmetric"] != false};
  std::string blocks = strategy.is_string() ? strategy.get<std::string>() : "";
  if (strategy == "group" || strategy == "tensor_group") {
    layout.block_columns = size(weights["group_size"]);
    blocks = fmt::format("g{}", layout.block_columns);
  } else if (const Json block = weights["block_structure"];
             strategy == "block" && block.is_array() && block.size() == 2) {
    layout.block_rows = size(block[0]);
    layout.block_columns = size(block[1]);
  } else if (strategy != "tensor" && strategy != "channel") {
    unsupported();
  }
  const int64_t bits = size(weights["num_bits"]);
  const bool is_integer = weights["type"] == "int";
  if ((bits != 4 && bits != 8) || (!is_integer && (weights["type"] != "float" || !layout.symmetric))) unsupported();
  if (!is_integer && bits == 4) {
    layout.element = strategy == "tensor_group" ? kNvfp4 : kMxfp4;
    return {layout.element == kNvfp4 ? "nvfp4" : "mxfp4", layout};
  }
  if (is_integer) layout.element = bits == 4 ? kInt4 : kInt8;
  return {fmt::format("{}{}-{}", is_integer ? "int" : "fp", bits, blocks), layout};
}

// The tensors of one matrix.
class CompressedMatrix {
 public:
  CompressedMatrix(const WeightFiles& files, Part part, const ServerFormat& format)
      : files_(&files), part_(std::move(part)), format_(&format) {}

  [[nodiscard]] bool fits() const {
    const auto [down, across] = format_->block_counts(part_.shape);
    const bool is_float = element() == kFp8;
    const bool has_codes = has("_packed") ? !is_float && info("_packed").shape == packed_shape()
                                          : has("") && info("").dtype == (is_float ? "F8_E4M3" : "I8");
    return has_codes && c10::multiply_integers(info("_scale").shape) == down * across &&
           has("_global_scale") == (element() == kNvfp4);
  }

  [[nodiscard]] std::vector<std::string> tensors() const {
    const std::string module = part_.name.substr(0, part_.name.rfind('.'));
    std::vector<std::string> names{part_.name + (has("_packed") ? "_packed" : "")};
    // Loaders ignore the zero points of a symmetric format.
    for (const char* name : {"weight_scale", "weight_global_scale", "weight_zero_point", "weight_shape", "input_scale",
                             "input_global_scale", "input_zero_point"})
      names.push_back(module + "." + name);
    return names;
  }

  Encoded operator()() const {
    const at::Tensor found = scales();
    if (format_->layout().symmetric) return {levels(), found};
    const std::string name = part_.name + "_zero_point";
    const bool is_packed = has("_zero_point") && info("_zero_point").dtype == "I32";
    const at::Tensor zero_points =
        is_packed
            ? unpack(read_exactly(*files_, name, at::kInt, {words(found.size(0)), found.size(1)}).t().contiguous(),
                     found.size(0))
                  .t()
            : read_bytes(*files_, name, found.numel()).view(at::kChar).view_as(found);
    return {format_->shifted(levels().to(at::kFloat), zero_points.contiguous()), found};
  }

 private:
  [[nodiscard]] ServerFormat::Element element() const { return format_->layout().element; }
  [[nodiscard]] bool is_fp4() const { return element() == kMxfp4 || element() == kNvfp4; }
  [[nodiscard]] bool has(const char* suffix) const { return files_->holders().contains(part_.name + suffix); }
  [[nodiscard]] const TensorInfo& info(const char* suffix) const { return files_->info(part_.name + suffix); }
  [[nodiscard]] int64_t words(int64_t values) const {
    return next_multiple(values * (element() == kInt8 ? 8 : 4), 32) / 32;
  }
  [[nodiscard]] std::vector<int64_t> packed_shape() const {
    return {part_.shape[0], is_fp4() ? (part_.shape[1] + 1) / 2 : words(part_.shape[1])};
  }

  // Lowest bits first. Integers are stored without a sign.
  [[nodiscard]] at::Tensor unpack(const at::Tensor& packed, int64_t columns) const {
    at::Tensor codes = packed.flatten().view(at::kByte).view({packed.size(0), -1});
    if (element() != kInt8) codes = at::stack({codes.bitwise_and(15), codes.bitwise_right_shift(4)}, 2).flatten(1);
    codes = codes.narrow(1, 0, columns);
    if (!is_fp4()) return codes.to(at::kShort).sub(element() == kInt8 ? 128 : 8);
    const std::vector<float> table{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6};
    return to_tensor(table, at::kCPU).take(codes.to(at::kLong));
  }

  [[nodiscard]] at::Tensor levels() const {
    if (has("_packed"))
      return unpack(read_exactly(*files_, part_.name + "_packed", is_fp4() ? at::kByte : at::kInt, packed_shape()),
                    part_.shape[1]);
    return read_exactly(*files_, part_.name, element() == kFp8 ? at::kFloat8_e4m3fn : at::kChar, part_.shape)
        .to(at::kBFloat16);
  }

  [[nodiscard]] at::Tensor scales() const {
    const std::string name = part_.name + "_scale";
    const auto counts = format_->block_counts(part_.shape);
    if (element() == kMxfp4)
      return read_exactly(*files_, name, at::kByte, counts).to(at::kFloat).sub(127).exp2().to(at::kBFloat16);
    if (element() != kNvfp4)
      return read_exactly(*files_, name, weight_type(*files_, name), info("_scale").shape).view(counts);
    return read_exactly(*files_, name, at::kFloat8_e4m3fn, counts)
        .to(at::kFloat)
        .div(read_exactly(*files_, part_.name + "_global_scale", at::kFloat, {1}));
  }

  const WeightFiles* files_;
  Part part_;
  const ServerFormat* format_;
};

}  // namespace

FindRounding saved_by_compressed_tensors(const WeightFiles& files, const Json& settings) {
  for (const char* key : {"transform_config", "sparsity_config"}) {
    if (!settings.value(key, Json()).empty()) fail("{} is not supported", key);
  }
  const auto formats = std::make_shared<std::vector<ServerFormat>>();
  for (const Json& group : settings.value("config_groups", Json::object())) {
    if (group.is_object() && group.value("weights", Json()).is_object())
      formats->push_back(described_format(group["weights"]));
  }
  return [&files, formats](const Part& part) -> std::optional<SavedRounding> {
    if (!files.holders().contains(part.name + "_scale")) return std::nullopt;
    for (const ServerFormat& format : *formats) {
      if (const CompressedMatrix matrix(files, part, format); matrix.fits())
        return SavedRounding{&format, matrix.tensors(), matrix};
    }
    fail("the tensors of {} fit none of the config_groups", part.name);
  };
}

}  // namespace bistable
