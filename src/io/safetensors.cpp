#include "io/safetensors.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "core/error.h"
#include "core/json.h"
#include "core/unicode.h"

namespace bistable {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian, and is read in place");

constexpr size_t kPrefixBytes = sizeof(uint64_t);
constexpr JsonLimits kHeaderLimits{.values = kMaxTensors * (kMaxRank + 8), .keys = kMaxTensors + 1};
constexpr std::string_view kMetadataKey = "__metadata__";

struct Dtype {
  std::string_view name;
  int64_t bits;
};

// In the order in which the reference writer lays tensors out, which leaves each aligned to its element size.
// clang-format off
constexpr auto kDtypes = std::to_array<Dtype>({
    {"U64", 64}, {"I64", 64}, {"F64", 64}, {"C64", 64},
    {"F32", 32}, {"U32", 32}, {"I32", 32},
    {"BF16", 16}, {"F16", 16}, {"U16", 16}, {"I16", 16},
    {"F8_E5M2FNUZ", 8}, {"F8_E4M3FNUZ", 8}, {"F8_E8M0", 8}, {"F8_E4M3", 8}, {"F8_E5M2", 8}, {"I8", 8}, {"U8", 8},
    {"F6_E3M2", 6}, {"F6_E2M3", 6}, {"F4", 4}, {"BOOL", 8}});
// clang-format on

size_t dtype_position(std::string_view name) {
  return std::ranges::find(kDtypes, name, &Dtype::name) - kDtypes.begin();
}

// A tensor and its range, which counts from the end of the header.
struct Entry {
  std::string name;
  TensorInfo info;
  int64_t begin;
  int64_t end;
};

std::string tensor_source(std::string_view file, std::string_view name) {
  return fmt::format("{}: tensor {}", file, excerpt(name));
}

void check_header_limits(std::string_view source, uint64_t bytes, size_t tensors) {
  if (bytes > kMaxHeaderBytes) {
    fail("{}: not a valid safetensors file: a header of {} bytes passes the limit of {}", source, bytes,
         kMaxHeaderBytes);
  }
  if (tensors > kMaxTensors) fail("{}: {} tensors pass the limit of {}", source, tensors, kMaxTensors);
}

std::string_view header_text(std::string_view file, std::string_view source) {
  if (file.starts_with("version https://git-lfs")) {
    fail("{}: this is a Git LFS pointer; fetch the weights with 'git lfs pull'", source);
  }
  if (file.size() < kPrefixBytes) {
    fail("{}: the file is cut off: expected at least {} bytes, found {}", source, kPrefixBytes, file.size());
  }
  uint64_t size = 0;
  std::memcpy(&size, file.data(), kPrefixBytes);
  check_header_limits(source, size, 0);
  if (kPrefixBytes + size > file.size()) {
    fail("{}: the file is cut off: expected at least {} bytes, found {}", source, kPrefixBytes + size, file.size());
  }
  const auto text = file.substr(kPrefixBytes, size);
  if (!text.starts_with('{')) fail("{}: not a valid safetensors file: the header does not start with '{{'", source);
  return text;
}

std::vector<int64_t> read_counts(const nlohmann::json& fields, const char* key, std::string_view source) {
  const auto is_count = [](const nlohmann::json& value) {
    return value.is_number_unsigned() && std::in_range<int64_t>(value.get<uint64_t>());
  };
  const auto list = fields.find(key);
  if (list == fields.end() || !list->is_array() || !std::ranges::all_of(*list, is_count)) {
    fail("{}: {} must be a list of whole numbers from 0 to 2^63 - 1", source, key);
  }
  return list->get<std::vector<int64_t>>();
}

Entry read_entry(const std::string& name, const nlohmann::json& fields, std::string_view file) {
  const std::string source = tensor_source(file, name);
  const auto dtype = fields.find("dtype");
  if (dtype == fields.end() || !dtype->is_string()) fail("{}: dtype must be a string", source);
  TensorInfo info{dtype->get<std::string>(), read_counts(fields, "shape", source)};
  const auto range = read_counts(fields, "data_offsets", source);
  if (range.size() != 2 || range[0] > range[1]) fail("{}: data_offsets must be a begin and an end, in order", source);
  if (const int64_t size = stored_size(info, source); size != range[1] - range[0]) {
    fail("{}: {} {} takes {} bytes, but data_offsets span {}", source, info.dtype, info.shape, size,
         range[1] - range[0]);
  }
  return {name, std::move(info), range[0], range[1]};
}

std::map<std::string, std::string> read_metadata(const nlohmann::json& value, std::string_view source) {
  if (value.is_null()) return {};
  if (!value.is_object() || !std::ranges::all_of(value, &nlohmann::json::is_string)) {
    fail("{}: {} must map strings to strings", source, kMetadataKey);
  }
  return value.get<std::map<std::string, std::string>>();
}

// Every byte after the header must belong to exactly one tensor.
void check_coverage(std::vector<Entry>& entries, size_t data_start, size_t file_size, std::string_view source) {
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  int64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != covered) {
      fail("{}: begins at offset {} instead of {}, which {}", tensor_source(source, entry.name), entry.begin, covered,
           entry.begin < covered ? "overlaps another tensor" : "leaves a gap");
    }
    covered = entry.end;
  }
  const uint64_t expected = data_start + covered;
  if (expected != file_size) {
    fail("{}: the file {}: expected {} bytes, found {}", source,
         file_size < expected ? "is cut off" : "goes on after its last tensor", expected, file_size);
  }
}

std::vector<Entry> lay_out(const std::map<std::string, TensorInfo>& tensors, std::string_view file) {
  std::vector<Entry> entries;
  entries.reserve(tensors.size());
  for (const auto& [name, info] : tensors) entries.push_back({name, info, 0, 0});
  std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return dtype_position(entry.info.dtype); });
  int64_t offset = 0;
  for (Entry& entry : entries) {
    const std::string source = tensor_source(file, entry.name);
    if (entry.name == kMetadataKey || !is_utf8(entry.name)) fail("{}: the format does not allow this name", source);
    entry.begin = offset;
    if (__builtin_add_overflow(entry.begin, stored_size(entry.info, source), &offset)) fail("{}: too large", source);
    entry.end = offset;
  }
  return entries;
}

// Joined from its members, since adding them to one ordered object would take quadratic time.
std::string render_header(const std::vector<Entry>& entries, const std::map<std::string, std::string>& metadata) {
  std::vector<std::string> members;
  const auto add = [&](std::string_view key, const Json& value) {
    members.push_back(dump_json(key) + ":" + dump_json(value, -1));
  };
  if (!metadata.empty()) add(kMetadataKey, metadata);
  for (const auto& [name, info, begin, end] : entries) {
    add(name, {{"dtype", info.dtype}, {"shape", info.shape}, {"data_offsets", {begin, end}}});
  }
  std::string header = fmt::format("{{{}}}", fmt::join(members, ","));
  return header.append((kPrefixBytes - header.size() % kPrefixBytes) % kPrefixBytes, ' ');
}

}  // namespace

int64_t stored_size(const TensorInfo& info, std::string_view source) {
  const size_t position = dtype_position(info.dtype);
  if (position == kDtypes.size()) fail("{}: unknown dtype {}", source, excerpt(info.dtype));
  if (info.shape.size() > kMaxRank) fail("{}: {} dimensions pass the limit of {}", source, info.shape.size(), kMaxRank);
  int64_t bits = kDtypes[position].bits;
  // An empty tensor's other extents must not overflow either: its strides are their products.
  for (const int64_t extent : info.shape) {
    if (extent < 0 || __builtin_mul_overflow(bits, std::max<int64_t>(extent, 1), &bits)) {
      fail("{}: the shape {} is out of range", source, info.shape);
    }
  }
  if (std::ranges::count(info.shape, 0) != 0) return 0;
  if (bits % 8 != 0) fail("{}: {} {} does not fill whole bytes", source, info.dtype, info.shape);
  return bits / 8;
}

SafetensorsFile::SafetensorsFile(const fs::path& path) : path_(path), mapping_(path) {
  const std::string source = printable(path.string());
  const std::string_view file = mapping_.bytes();
  const std::string_view text = header_text(file, source);
  mapping_.skim(text, JsonGauge(source + ": header", kHeaderLimits));
  const auto header = parse_strict_json(text, source + ": header", kHeaderLimits);
  check_header_limits(source, text.size(), header.size() - header.count(kMetadataKey));

  std::vector<Entry> entries;
  for (const auto& [name, value] : header.items()) {
    if (name == kMetadataKey) {
      metadata_ = read_metadata(value, source);
    } else {
      entries.push_back(read_entry(name, value, source));
    }
  }
  const size_t data_start = kPrefixBytes + text.size();
  check_coverage(entries, data_start, file.size(), source);
  for (auto& [name, info, begin, end] : entries) {
    tensors_.emplace(std::move(name), StoredTensor{std::move(info), file.substr(data_start + begin, end - begin)});
  }
}

void write_safetensors(const fs::path& path, const std::map<std::string, TensorInfo>& tensors,
                       const std::map<std::string, std::string>& metadata,
                       const std::function<std::string_view(const std::string& name)>& bytes_of) {
  const std::string source = path.string();
  const auto entries = lay_out(tensors, source);
  const std::string header = render_header(entries, metadata);
  check_header_limits(source, header.size(), entries.size());

  StagedFile file(path);
  const auto prefix = std::bit_cast<std::array<char, kPrefixBytes>>(uint64_t{header.size()});
  file.write({prefix.data(), prefix.size()});
  file.write(header);
  for (const auto& [name, info, begin, end] : entries) {
    const std::string_view bytes = bytes_of(name);
    if (std::ssize(bytes) != end - begin) {
      fail("{}: {} {} takes {} bytes, but {} were given", tensor_source(source, name), info.dtype, info.shape,
           end - begin, bytes.size());
    }
    file.write(bytes);
  }
  file.commit();
}

}  // namespace bistable
