#include "train/blocks.h"

#include <algorithm>
#include <limits>

#include "core/error.h"
#include "kernels/buffer.h"

namespace bistable {
namespace {

// Keeps every weight and every share aligned for wide loads.
constexpr int64_t kGrain = 128;

}  // namespace

std::vector<Block::Piece> Block::pieces_in(int64_t share, int64_t shares) const {
  const int64_t start = size / shares * share;
  std::vector<Piece> inside;
  for (const auto& [part, first, count, offset] : pieces) {
    const int64_t begin = std::max(offset, start);
    const int64_t end = std::min(offset + count, start + (size / shares));
    if (begin < end) inside.push_back({part, first + begin - offset, end - begin, begin - start});
  }
  return inside;
}

Blocks::Blocks(const Architecture& model, Tiles tiles, std::span<const Scheme* const> schemes, int64_t shares) {
  for (const WeightId id : all_weights(model)) {
    const std::vector<Part> parts = parts_of(model, id);
    const bool moves = std::ranges::any_of(parts, [&](const Part& part) { return can_move(part, schemes); });
    if (!is_tiled(id.role)) {
      if (id.role == Role::kAttentionNorm || id.role == Role::kFinalNorm) blocks_.push_back({id});
      add(id, parts, 0, std::numeric_limits<int64_t>::max(), moves);
      continue;
    }
    for (int64_t tile = 0; tile < tiles.count; ++tile) {
      blocks_.push_back({{id.role, tile}});
      add({id.role, tile}, parts, tile * tiles.rows, tiles.rows, moves);
    }
  }
  if (std::ranges::none_of(blocks_, &Block::can_move))
    fail(
        "no weight can move without changing a code under these schemes; only bitsandbytes' formats, Q8_0, Q5_0 and "
        "Q4_0 have cells");
  for (Block& block : blocks_) block.size = next_multiple(block.size, kGrain * shares);
}

void Blocks::add(WeightId id, const std::vector<Part>& parts, int64_t first_row, int64_t most_rows, bool can_move) {
  Block& block = blocks_.back();
  block.size = next_multiple(block.size, kGrain);
  block.can_move |= can_move;
  Place& place = places_[id] = {blocks_.size() - 1, block.size, parts.front().shape, can_move};
  place.shape[0] = 0;
  for (const Part& part : parts) {
    const int64_t rows = std::min(most_rows, part.shape[0] - first_row);
    block.pieces.push_back({part, first_row * part.row_size(), rows * part.row_size(), block.size});
    block.size += rows * part.row_size();
    place.shape[0] += rows;
  }
}

std::optional<size_t> Blocks::following(std::optional<size_t> previous, size_t current) const {
  const WeightId id = blocks_[current].first_weight;
  const bool goes_back = id.role == Role::kAttentionNorm && previous > current;
  const size_t next = goes_back ? current - 1 : current + 1;
  return next < blocks_.size() && blocks_[next].first_weight.role == id.role ? std::optional(next) : std::nullopt;
}

}  // namespace bistable
