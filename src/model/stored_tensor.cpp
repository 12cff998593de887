#include "model/stored_tensor.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/error.h"
#include "kernels/adam.h"

namespace bistable {
namespace {

const std::map<std::string, at::ScalarType>& weight_types() {
  static const std::map<std::string, at::ScalarType> types{
      {"F32", at::kFloat}, {"F16", at::kHalf}, {"BF16", at::kBFloat16}};
  return types;
}

}  // namespace

bool is_weight_type(const std::string& dtype) { return weight_types().contains(dtype); }

at::ScalarType weight_type(const WeightFiles& files, const std::string& name) {
  const std::string& dtype = files.info(name).dtype;
  if (!is_weight_type(dtype))
    fail("{}: {} is of type {}; weights must be F32, F16 or BF16", files.holders().at(name)->path(), name, dtype);
  return weight_types().at(dtype);
}

void require_finite(const at::Tensor& tensor, const fs::path& file, const std::string& name) {
  const at::Tensor values = tensor.scalar_type() == at::kHalf ? tensor.to(at::kFloat) : tensor;
  if (!std::isfinite(kernels::sum_of_squares(values).item<double>())) {
    fail("{}: {} holds values that are NaN, infinite or too large to compute with", file, name);
  }
}

at::Tensor read_slice(const WeightFiles& files, const std::string& name, int64_t first, int64_t count) {
  const SafetensorsFile* file = files.holders().at(name);
  const StoredTensor& stored = file->tensors().at(name);
  const at::ScalarType type = weight_type(files, name);
  std::vector<int64_t> shape = stored.info.shape;
  const size_t row_bytes = stored.bytes.size() / shape[0];
  shape[0] = std::min(count, shape[0] - first);
  const std::string_view bytes = stored.bytes.substr(first * row_bytes, shape[0] * row_bytes);

  at::Tensor tensor;
  if (reinterpret_cast<uintptr_t>(bytes.data()) % at::elementSize(type) == 0) {
    const auto release = [file, bytes](void*) { file->mapping().release(bytes); };
    tensor = at::from_blob(const_cast<char*>(bytes.data()), shape, release, type);
  } else {
    tensor = at::empty(shape, type);
    std::memcpy(tensor.data_ptr(), bytes.data(), bytes.size());
    file->mapping().release(bytes);
  }
  require_finite(tensor, file->path(), name);
  return tensor;
}

}  // namespace bistable
