#include "model/stored_tensor.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <fmt/ranges.h>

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

at::Tensor read_bytes(const WeightFiles& files, const std::string& name, int64_t count) {
  if (!files.holders().contains(name))
    fail("{}: the tensor {} is missing", files.files()[0]->path().parent_path(), name);
  const SafetensorsFile& file = *files.holders().at(name);
  const std::string_view bytes = file.tensors().at(name).bytes;
  if (std::ssize(bytes) != count)
    fail("{}: {} takes {} bytes, where {} are called for", file.path(), name, bytes.size(), count);
  at::Tensor copy = at::from_blob(const_cast<char*>(bytes.data()), {count}, at::kByte).clone();
  file.mapping().release(bytes);
  return copy;
}

at::Tensor read_exactly(const WeightFiles& files, const std::string& name, at::ScalarType type, at::IntArrayRef shape) {
  std::map<std::string, at::ScalarType> types{
      {"U8", at::kByte}, {"I8", at::kChar}, {"I32", at::kInt}, {"F8_E4M3", at::kFloat8_e4m3fn}};
  types.insert(weight_types().begin(), weight_types().end());
  const at::Tensor bytes =
      read_bytes(files, name, c10::multiply_integers(shape) * static_cast<int64_t>(at::elementSize(type)));
  const TensorInfo& info = files.info(name);
  if (!types.contains(info.dtype) || types[info.dtype] != type || !shape.equals(info.shape))
    fail("{}: {} is {} {}, where {} {} is called for", files.holders().at(name)->path(), name, info.dtype, info.shape,
         c10::toString(type), shape.vec());
  return bytes.view(type).view(shape);
}

}  // namespace bistable
