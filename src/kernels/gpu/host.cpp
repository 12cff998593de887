#include "kernels/gpu/programs.h"

namespace bistable::gpu {

void run_on_host(const Program& program) {
  std::visit(
      []<typename Body>(const Body& body) {
        if constexpr (RunsByWarp<Body>) {
          for (int64_t task = 0; task < body.tasks(); ++task) body(task);
        } else {
          const Extent extent = body.extent();
          for (int64_t row = 0; row < extent.rows; ++row)
            for_each_span(extent.columns, [&](Span span) { body(row, span); });
        }
      },
      program);
}

#if !BISTABLE_HAS_CUDA
std::string launch(const Program& /*program*/, int /*device*/) { return "this build was made without nvcc"; }
#endif

}  // namespace bistable::gpu
