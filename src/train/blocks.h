#pragma once

#include <map>
#include <span>

#include "model/weight_source.h"
#include "quant/scheme.h"

namespace bistable {

// What the decoder asks for at once: a layer, a tile or the final norm, as one flat tensor. Each rank holds an equal
// share of every block.
struct Block {
  // Consecutive values of a checkpoint's tensor.
  struct Piece {
    Part part;
    int64_t first, count;
    int64_t offset;  // in the block, or in a share of it
  };

  WeightId first_weight;
  std::vector<Piece> pieces = {};
  int64_t size = 0;  // with the padding, which makes the shares equal
  bool can_move = false;

  // Their offsets count from the share's start.
  [[nodiscard]] std::vector<Piece> pieces_in(int64_t share, int64_t shares) const;
};

// Where each weight of a model in training lies.
class Blocks {
 public:
  struct Place {
    size_t block;
    int64_t offset;
    std::vector<int64_t> shape;
    bool can_move;

    [[nodiscard]] at::Tensor view(const at::Tensor& whole_block) const {
      return whole_block.narrow(0, offset, c10::multiply_integers(shape)).view(shape);
    }
  };

  // With schemes, a weight can move only if it has a cell under all of them.
  Blocks(const Architecture& model, Tiles tiles, std::span<const Scheme* const> schemes, int64_t shares);

  [[nodiscard]] const std::vector<Block>& all() const { return blocks_; }
  [[nodiscard]] const Place& place_of(WeightId id) const { return places_.at(id); }

  // The block that the decoder will most likely want next, given its last two.
  [[nodiscard]] std::optional<size_t> following(std::optional<size_t> previous, size_t current) const;

 private:
  void add(WeightId id, const std::vector<Part>& parts, int64_t first_row, int64_t most_rows, bool can_move);

  std::vector<Block> blocks_;
  std::map<WeightId, Place> places_;
};

}  // namespace bistable
