#include "kernels/cpu/onednn.h"

#if BISTABLE_HAS_ONEDNN
#include <oneapi/dnnl/dnnl.hpp>

#include "kernels/buffer.h"

namespace bistable::cpu {

struct onednn::Layout {
  dnnl::memory memory;
};

namespace {

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

dnnl::stream& stream() {
  thread_local dnnl::stream in_order(engine());
  return in_order;
}

dnnl::memory wrap(const at::Tensor& matrix) {
  const auto type = matrix.scalar_type() == at::kFloat ? dnnl::memory::data_type::f32 : dnnl::memory::data_type::bf16;
  return {{matrix.sizes().vec(), type, matrix.strides().vec()}, engine(), matrix.data_ptr()};
}

bool has_instructions(dnnl::cpu_isa set) {
  static const auto present = static_cast<unsigned>(dnnl::get_effective_cpu_isa());
  return (present & static_cast<unsigned>(set)) == static_cast<unsigned>(set);
}

void dnnl_product(const at::Tensor& left, const dnnl::memory& right, const at::Tensor& result, bool accumulate) {
  thread_local Buffer scratchpad;
  const dnnl::memory source = wrap(left);
  const dnnl::memory destination = wrap(result);

  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  if (accumulate) {
    dnnl::post_ops sum;
    sum.append_sum();
    attributes.set_post_ops(sum);
  }
  // oneDNN keeps the code that it generates for each shape.
  const dnnl::matmul::primitive_desc plan(engine(), source.get_desc(), right.get_desc(), destination.get_desc(),
                                          attributes);
  const at::Tensor room = scratchpad.take(static_cast<int64_t>(plan.scratchpad_desc().get_size()) + 1, 1, at::kByte);
  dnnl::matmul(plan).execute(stream(), {{DNNL_ARG_SRC, source},
                                        {DNNL_ARG_WEIGHTS, right},
                                        {DNNL_ARG_DST, destination},
                                        {DNNL_ARG_SCRATCHPAD, {plan.scratchpad_desc(), engine(), room.data_ptr()}}});
  stream().wait();
}

}  // namespace

bool onednn::suits(at::ScalarType type) {
  return has_instructions(type == at::kFloat ? dnnl::cpu_isa::avx512_core : dnnl::cpu_isa::avx512_core_bf16);
}

std::shared_ptr<const onednn::Layout> onednn::pack(const at::Tensor& right,
                                                   const std::function<void*(int64_t bytes)>& allocate) {
  constexpr int64_t kTypicalRows = 256;
  using Tag = dnnl::memory::format_tag;
  dnnl::memory plain = wrap(right);
  const auto type = plain.get_desc().get_data_type();
  const dnnl::matmul::primitive_desc plan(engine(), {{kTypicalRows, right.size(0)}, type, Tag::ab},
                                          {right.sizes().vec(), type, Tag::any},
                                          {{kTypicalRows, right.size(1)}, type, Tag::ab});
  dnnl::memory packed(plan.weights_desc(), engine(), allocate(static_cast<int64_t>(plan.weights_desc().get_size())));
  dnnl::reorder(plain, packed).execute(stream(), plain, packed);
  stream().wait();
  return std::make_shared<const Layout>(packed);
}

void onednn::product(const at::Tensor& left, const at::Tensor& right, const at::Tensor& result, bool accumulate) {
  dnnl_product(left, wrap(right), result, accumulate);
}

void onednn::product(const at::Tensor& left, const Layout& right, const at::Tensor& result, bool accumulate) {
  dnnl_product(left, right.memory, result, accumulate);
}

}  // namespace bistable::cpu
#else
namespace bistable::cpu {

bool onednn::suits(at::ScalarType) { return false; }
std::shared_ptr<const onednn::Layout> onednn::pack(const at::Tensor&, const std::function<void*(int64_t)>&) {
  std::abort();
}
void onednn::product(const at::Tensor&, const at::Tensor&, const at::Tensor&, bool) { std::abort(); }
void onednn::product(const at::Tensor&, const Layout&, const at::Tensor&, bool) { std::abort(); }

}  // namespace bistable::cpu
#endif
