#include "model/decoder.h"

#include <ATen/ops/index_select.h>

namespace bistable {

at::Tensor Decoder::forward(const Pass& pass, Keep keep) {
  const Architecture& model = pass.model;
  at::Tensor embedded = rounded_.take(pass.tree.rows(), model.hidden, pass.options);
  at::index_select_out(embedded, weights_.embedding(), 0, pass.tokens);
  at::Tensor residual = residual_.take(pass.tree.rows(), model.hidden, pass.options.dtype(at::kFloat)).copy_(embedded);
  records_.resize(model.layers);
  for (int64_t index = 0; index < model.layers; ++index) {
    layer_forward(pass, index, weights_.layer(index), residual, records_[keep == Keep::kForBackward ? index : 0],
                  scratch_);
  }
  return residual;
}

void Decoder::backward(const Pass& pass, const std::vector<float>& loss_weights, GradientSink& sink) {
  const Architecture& model = pass.model;
  const StreamGradient stream{residual_.take(pass.tree.rows(), model.hidden, pass.options.dtype(at::kFloat)).zero_(),
                              rounded_.take(pass.tree.rows(), model.hidden, pass.options)};
  head_.backward(loss_weights, stream.exact, sink);
  stream.rounded.copy_(stream.exact);
  for (int64_t index = model.layers - 1; index >= 0; --index) {
    layer_backward(pass, index, weights_.layer(index), stream, records_[index], scratch_, sink);
  }
  const at::Tensor d_embedding = sink.gradient({Role::kEmbedding});
  if (d_embedding.defined()) d_embedding.index_add_(0, pass.tokens, stream.exact);
}

}  // namespace bistable
