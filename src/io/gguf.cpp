#include "io/gguf.h"

#include <array>
#include <bit>
#include <regex>

#include "core/error.h"
#include "core/unicode.h"
#include "io/safetensors.h"

namespace bistable {
namespace {

class HeaderReader {
 public:
  // One that does not keep values only checks them, in little memory.
  HeaderReader(const MappedFile& file, const fs::path& path, bool keeps_values)
      : file_(file), bytes_(file.bytes()), path_(path), keeps_values_(keeps_values) {}

  [[nodiscard]] size_t offset() const { return offset_; }
  [[noreturn]] void reject(std::string_view cause) const { fail("{}: byte {}{}: {}", path_, offset_, subject_, cause); }

  std::string_view take(uint64_t count) {
    if (count > bytes_.size() - offset_) reject("the file ends inside its header, so it may be cut off");
    if (offset_ + count > kMaxHeaderBytes) reject(fmt::format("the header is longer than {} bytes", kMaxHeaderBytes));
    if (offset_ - released_ > kMostResidentBytes) {
      file_.release(bytes_.substr(released_, offset_ - released_));
      released_ = offset_;
    }
    return bytes_.substr(std::exchange(offset_, offset_ + count), count);
  }

  template <typename Number>
  Number number() {
    std::array<char, sizeof(Number)> bytes;
    take(bytes.size()).copy(bytes.data(), bytes.size());
    return std::bit_cast<Number>(bytes);
  }

  uint64_t count(const char* what, uint64_t most) {
    const auto found = number<uint64_t>();
    if (found > most) reject(fmt::format("it claims {} {}, which passes the limit of {}", found, what, most));
    return found;
  }

  // Of a key or a tensor, which later errors then mention.
  std::string name() {
    constexpr uint64_t kLongest = 65535;
    subject_.clear();
    std::string text(take(count("bytes in a name", kLongest)));
    // ggml would see only what comes before.
    if (text.find('\0') != std::string::npos) reject("a name holds a zero byte");
    subject_ = ", in " + excerpt(text);
    return text;
  }

  nlohmann::json value(uint32_t type) {
    switch (type) {
      case 0:
        return number<uint8_t>();
      case 1:
        return number<int8_t>();
      case 2:
        return number<uint16_t>();
      case 3:
        return number<int16_t>();
      case 4:
        return number<uint32_t>();
      case 5:
        return number<int32_t>();
      case 6:
        return number<float>();
      case 7:
        return number<uint8_t>() != 0;
      case 8:
        return take(number<uint64_t>()).substr(0, keeps_values_ ? std::string_view::npos : 0);
      case kArray:
        return array();
      case 10:
        return number<uint64_t>();
      case 11:
        return number<int64_t>();
      case 12:
        return number<double>();
      default:
        reject(fmt::format("{} is no type of value", type));
    }
  }

 private:
  static constexpr uint32_t kArray = 9;
  static constexpr size_t kMostResidentBytes = size_t{4} << 20U;

  nlohmann::json array() {
    const auto type = number<uint32_t>();
    if (type == kArray) reject("a list of lists is not allowed");
    const uint64_t length = count("more values", values_left_);
    values_left_ -= length;
    nlohmann::json items = nlohmann::json::array();
    for (uint64_t i = 0; i < length; ++i) {
      if (nlohmann::json item = value(type); keeps_values_) items.push_back(std::move(item));
    }
    return items;
  }

  const MappedFile& file_;
  std::string_view bytes_;
  const fs::path& path_;
  bool keeps_values_;
  size_t offset_ = 0, released_ = 0;
  std::string subject_;
  size_t values_left_ = kMaxGgufValues;
};

nlohmann::json read_keys(HeaderReader& header) {
  constexpr uint64_t kMostKeys = 65536;
  nlohmann::json keys = nlohmann::json::object();
  for (uint64_t left = header.count("keys", kMostKeys); left > 0; --left) {
    const std::string key = header.name();
    if (keys.contains(key)) header.reject("the key appears twice");
    keys[key] = header.value(header.number<uint32_t>());
  }
  return keys;
}

struct Record {
  std::string name;
  GgufTensor tensor;
  uint64_t offset, size;
};

Record read_record(HeaderReader& header, const GgufFiles::RowBytes& row_bytes) {
  constexpr uint32_t kMostDimensions = 4;
  constexpr uint64_t kMostWeights = uint64_t{1} << 40U;
  Record record{header.name(), {}, 0, 0};
  const auto rank = header.number<uint32_t>();
  if (rank == 0 || rank > kMostDimensions) header.reject(fmt::format("a tensor cannot have {} dimensions", rank));
  std::vector<int64_t>& shape = record.tensor.shape;
  uint64_t weights = 1;
  while (shape.size() < rank) {
    const uint64_t length = header.count("items along a dimension", kMostWeights / weights);
    if (length == 0) header.reject("a dimension is empty");
    shape.insert(shape.begin(), static_cast<int64_t>(length));
    weights *= length;
  }
  record.tensor.type = header.number<uint32_t>();
  try {
    record.size = weights / shape.back() * row_bytes(record.tensor.type, shape.back());
  } catch (const Error& error) {
    header.reject(error.what());
  }
  record.offset = header.number<uint64_t>();
  return record;
}

}  // namespace

bool is_gguf(const fs::path& path) { return fold_case(path.string()).ends_with(".gguf") && !fs::is_directory(path); }

std::vector<std::string> gguf_part_names(const std::string& name) {
  constexpr size_t kSuffix = std::string_view("-00001-of-00002.gguf").size();
  const size_t stem = name.size() - std::min(name.size(), kSuffix);
  const std::string suffix = name.substr(stem);
  std::smatch match;
  if (!std::regex_match(suffix, match, std::regex(R"(-\d{5}-of-(?!00000)(\d{5})\.gguf)"))) return {name};
  std::vector<std::string> names(std::stoi(match[1]));
  for (size_t i = 0; i < names.size(); ++i)
    names[i] = fmt::format("{}-{:05}-of-{:05}.gguf", name.substr(0, stem), i + 1, names.size());
  return names;
}

GgufFiles::GgufFiles(const fs::path& path, const RowBytes& row_bytes) {
  std::vector<std::string> names = gguf_part_names(path);
  for (size_t index = 0; index < names.size(); ++index) {
    nlohmann::json keys = add_part(paths_.emplace_back(names[index]), row_bytes);
    const nlohmann::json count = keys.value("split.count", nlohmann::json(1));
    if ((count != names.size() && (count != 0 || names.size() > 1)) ||
        keys.value("split.no", nlohmann::json(0)) != index)
      fail(
          "{}: split.count and split.no do not agree with the file's name; parts are named like "
          "model-00001-of-00002.gguf",
          paths_.back());
    if (index == 0) metadata_ = std::move(keys);
  }
  if (metadata_.value("split.tensors.count", nlohmann::json(tensors_.size())) != tensors_.size())
    fail("{}: split.tensors.count is not the {} tensors that the parts hold", paths_.front(), tensors_.size());
}

nlohmann::json GgufFiles::add_part(const fs::path& path, const RowBytes& row_bytes) {
  const MappedFile& file = *mappings_.emplace_back(std::make_unique<MappedFile>(path));
  if (!file.bytes().starts_with("GGUF")) fail("{}: this is no GGUF file: it does not start with those letters", path);
  HeaderReader header(file, path, /*keeps_values=*/true);
  header.take(4);
  if (const auto version = header.number<uint32_t>(); version != 2 && version != 3)
    header.reject(fmt::format("version {} is not supported; 2 and 3 are, in little-endian order", version));
  const uint64_t tensor_count = header.count("tensors", kMaxTensors - tensors_.size());
  HeaderReader trial(file, path, /*keeps_values=*/false);
  trial.take(header.offset());
  read_keys(trial);
  nlohmann::json keys = read_keys(header);
  std::vector<Record> records;
  while (records.size() < tensor_count) records.push_back(read_record(header, row_bytes));

  // Blocks are read in place, so they must lie where their fields are aligned.
  const nlohmann::json given = keys.value("general.alignment", nlohmann::json(32U));
  const uint64_t alignment = given.is_number_unsigned() ? given.get<uint64_t>() : 0;
  if (!std::has_single_bit(alignment) || alignment < 8 || alignment > kMaxHeaderBytes)
    fail("{}: general.alignment must be a power of two, and at least 8", path);
  const auto aligned = [&](uint64_t offset) { return (offset + alignment - 1) / alignment * alignment; };
  const uint64_t start = aligned(header.offset());
  for (uint64_t expected = 0; auto& [name, tensor, offset, size] : records) {
    if (offset != expected)
      fail("{}: the tensor {} starts at {}, but the one before it ends at {}", path, excerpt(name), offset, expected);
    if (start + offset + size > file.bytes().size())
      fail("{}: the file ends inside the tensor {}, so it may be cut off", path, excerpt(name));
    tensor.bytes = file.bytes().substr(start + offset, size);
    tensor.mapping = &file;
    if (!tensors_.emplace(name, tensor).second) fail("{}: the tensor {} appears twice", path, excerpt(name));
    expected = aligned(offset + size);
  }
  return keys;
}

}  // namespace bistable
