#pragma once

#include <string>

#include "quant/format.h"

namespace bistable {

// Rounding to the nearest level, as the compressed-tensors library does it: in the weights' own type, with a scale
// from each block's extremes. The codes are the levels themselves, less any zero point, in the matrix's shape. The
// scales are [blocks down, blocks across].
class ServerFormat final : public Format {
 public:
  enum class Element : uint8_t { kInt4, kInt8, kFp8, kMxfp4, kNvfp4 };
  static constexpr int64_t kWhole = 0;

  struct Layout {
    Element element;
    int64_t block_rows, block_columns;  // a last block may be short
    bool symmetric = true;
  };

  ServerFormat(std::string name, Layout layout) : name_(std::move(name)), layout_(layout) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] Encoded encode(const at::Tensor& weight, const Profile& profile) const override;
  [[nodiscard]] at::Tensor decode(const Encoded& encoded, at::IntArrayRef shape, at::ScalarType type) const override;
  [[nodiscard]] bool rounds_rows_apart() const override;
  [[nodiscard]] std::vector<float> cell_positions(const at::Tensor& weight) const override;

  [[nodiscard]] const Layout& layout() const { return layout_; }
  // Of the scales, for a matrix of this shape.
  [[nodiscard]] std::array<int64_t, 2> block_counts(at::IntArrayRef shape) const;
  // `levels` less the zero point of each one's block.
  [[nodiscard]] at::Tensor shifted(const at::Tensor& levels, const at::Tensor& zero_points) const;

 private:
  struct Scaled;
  [[nodiscard]] Scaled scale(const at::Tensor& weight) const;
  // [blocks down, rows of a block, blocks across, columns of a block], filled up with zeros.
  [[nodiscard]] at::Tensor in_blocks(const at::Tensor& matrix) const;

  std::string name_;
  Layout layout_;
};

}  // namespace bistable
