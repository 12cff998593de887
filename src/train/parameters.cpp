#include "train/parameters.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>

#include "core/error.h"
#include "core/progress.h"
#include "kernels/device.h"
#include "ranks/ranks.h"

namespace bistable {
namespace {

at::Tensor exact_bf16(const at::Tensor& stored, const Checkpoint& checkpoint, const std::string& name) {
  at::Tensor rounded = stored.to(at::kBFloat16);
  if (!rounded.is_same(stored) && !rounded.to(stored.scalar_type()).equal(stored)) {
    fail(
        "{}: {} holds values that BF16 cannot, so the result, which is saved in BF16, could not keep its codes; "
        "save the model in BF16 first",
        checkpoint.path(), name);
  }
  return rounded;
}

kernels::AdamTensors load_share(const Checkpoint& checkpoint, const Block& block, const at::TensorOptions& options,
                                std::span<const Scheme* const> schemes) {
  const ranks::Place place = ranks::place();
  const at::Tensor master = at::zeros({block.size / place.count}, options.dtype(at::kFloat));
  const bool is_boxed = block.can_move && !schemes.empty();
  const at::Tensor edges = at::zeros({2, is_boxed ? master.numel() : 0}, options.dtype(at::kBFloat16));
  for (const auto& [part, first, count, offset] : block.pieces_in(place.index, place.count)) {
    const int64_t group_rows = rows_in_whole_blocks(part.row_size());
    const int64_t together = group_rows * part.row_size();
    const int64_t groups = ((first + count - 1) / together) - (first / together) + 1;
    at::Tensor rows = read_slice(checkpoint.files(), part.name, first / together * group_rows, groups * group_rows);
    if (!schemes.empty()) rows = exact_bf16(rows, checkpoint, part.name);
    const auto keep = [&](const at::Tensor& of_rows, const at::Tensor& share) {
      share.narrow(0, offset, count)
          .copy_(send_to(share.device(), of_rows.flatten().narrow(0, first % together, count)));
    };
    keep(rows, master);
    if (!is_boxed) continue;
    const Box box = box_around(rows, part, schemes);
    keep(box.lower, edges[0]);
    keep(box.upper, edges[1]);
  }

  kernels::AdamTensors share;
  share.working = master.to(options);
  if (!block.can_move) return share;
  share.master = master;
  for (at::Tensor* state : {&share.gradient, &share.mean, &share.variance}) *state = at::zeros_like(master);
  if (!is_boxed) return share;
  share.lower = edges[0];
  share.upper = edges[1];
  return share;
}

}  // namespace

Parameters::Parameters(const Checkpoint& checkpoint, at::TensorOptions options, std::span<const Scheme* const> schemes)
    : WeightSource(checkpoint.architecture(), options),
      blocks_(architecture(), tiles(), schemes, ranks::place().count) {
  Progress progress(schemes.empty() ? "load" : "boxes", std::ssize(blocks_.all()));
  for (const Block& block : blocks_.all()) {
    shares_.push_back(load_share(checkpoint, block, options, schemes));
    progress.set(std::ssize(shares_));
  }
}

int64_t Parameters::bytes_needed(const Architecture& model, const at::TensorOptions& options,
                                 std::span<const Scheme* const> schemes, int64_t ranks) {
  const auto working = static_cast<int64_t>(options.dtype().itemsize());
  // Master, gradient and two moments; a working copy, if it is another; two edges.
  const int64_t moving = 16 + (working % 4) + (schemes.empty() ? 0 : 4);
  int64_t bytes = 0;
  int64_t largest = 0;
  const Blocks blocks(model, {model, options.device()}, schemes, ranks);
  for (const Block& block : blocks.all()) {
    bytes += block.size / ranks * (block.can_move ? moving : working);
    largest = std::max(largest, block.size);
  }
  // Two blocks of weights, two of gradients, and one that is received.
  return bytes + (ranks > 1 ? largest * ((2 * working) + 12) : 0);
}

at::Tensor Parameters::plain(WeightId id) {
  const Blocks::Place& place = blocks_.place_of(id);
  return place.view(exchange_.weights(place.block));
}

at::Tensor Parameters::gradient(WeightId id) {
  const Blocks::Place& place = blocks_.place_of(id);
  return place.can_move ? place.view(exchange_.gradient(place.block)) : at::Tensor();
}

at::Tensor Parameters::gradient_norm() {
  exchange_.settle();
  std::vector<at::Tensor> squares;
  for (const kernels::AdamTensors& share : shares_) {
    if (share.gradient.defined()) squares.push_back(kernels::sum_of_squares(share.gradient));
  }
  return ranks::sum(at::stack(squares).sum()).sqrt();
}

void Parameters::update(const AdamStep& step, const at::Tensor& gradient_scale) {
  exchange_.settle();
  for (const kernels::AdamTensors& share : shares_) {
    if (share.master.defined()) kernels::adam_update(step, gradient_scale, share);
  }
}

const at::Tensor& Parameters::share_of(size_t block, Field field) const {
  const kernels::AdamTensors& share = shares_[block];
  if (field == Field::kValue) return share.master.defined() ? share.master : share.working;
  if (field == Field::kGradient) return share.gradient;
  return field == Field::kMean ? share.mean : share.variance;
}

void Parameters::lend(const std::function<void()>& reader) {
  // The buffers make room for the tensor that is read.
  exchange_.release();
  if (!ranks::leads()) {
    for (Json wanted = ranks::broadcast({}); !wanted.is_null(); wanted = ranks::broadcast({}))
      collect(wanted[0], wanted[1], wanted[2], nullptr);
    return;
  }
  try {
    reader();
  } catch (const Error&) {
    ranks::broadcast({});
    throw;
  }
  ranks::broadcast({});
}

void Parameters::collect(Field field, const std::string& name, at::ScalarType type, char* destination) const {
  const ranks::Place place = ranks::place();
  for (size_t index = 0; index < shares_.size(); ++index) {
    const Block& block = blocks_.all()[index];
    const auto is_wanted = [&](const Block::Piece& piece) { return piece.part.name == name; };
    if (std::ranges::none_of(block.pieces, is_wanted)) continue;
    at::Tensor own = at::empty({0}, type);
    for (const Block::Piece& piece : block.pieces_in(place.index, place.count)) {
      if (is_wanted(piece)) own = share_of(index, field).narrow(0, piece.offset, piece.count);
    }
    if (ranks::leads()) {
      // Its piece comes first, and needs no message.
      at::from_blob(destination, own.sizes(), type).copy_(own.is_cpu() ? own : own.to(type));
      destination += own.numel() * at::elementSize(type);
      own = at::empty({0}, type);
    }
    own = own.to(type).cpu();
    for (const std::string& bytes : ranks::collect({static_cast<const char*>(own.const_data_ptr()), own.nbytes()}))
      destination = std::ranges::copy(bytes, destination).out;
  }
}

at::Tensor Parameters::read(Field field, std::span<const Part> parts, at::ScalarType type) const {
  at::Tensor stacked = at::empty(stacked_shape(parts), type);
  for (int64_t row = 0; const Part& part : parts) {
    ranks::broadcast({field, part.name, type});
    collect(field, part.name, type, static_cast<char*>(stacked[row].data_ptr()));
    row += part.shape[0];
  }
  return stacked;
}

void Parameters::overwrite(Field field, const Source& source) {
  const ranks::Place place = ranks::place();
  for (size_t index = 0; index < shares_.size(); ++index) {
    if (!blocks_.all()[index].can_move) continue;
    for (const auto& [part, first, count, offset] : blocks_.all()[index].pieces_in(place.index, place.count)) {
      const at::Tensor values = source(part.name, first, count);
      if (values.defined()) share_of(index, field).narrow(0, offset, count).copy_(values);
    }
    if (field == Field::kValue) shares_[index].working.copy_(shares_[index].master);
  }
}

}  // namespace bistable
