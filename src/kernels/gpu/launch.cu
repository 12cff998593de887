#include "kernels/gpu/programs.h"

namespace bistable::gpu {
namespace {

constexpr int kWarp = 32;
constexpr int kThreads = 128;

__device__ int64_t thread_index() { return (int64_t{blockIdx.x} * kThreads) + threadIdx.x; }

template <typename Body>
__global__ __launch_bounds__(kThreads) void by_warp(const __grid_constant__ Body body, int64_t tasks) {
  const int64_t task = thread_index() / kWarp;
  if (task < tasks) body(task);
}

template <typename Body>
__global__ __launch_bounds__(kThreads) void by_span(const __grid_constant__ Body body, Extent extent, int64_t spans) {
  const int64_t row = thread_index() / spans;
  if (row < extent.rows) body(row, Span((thread_index() - (row * spans)) * kSpan, extent.columns));
}

unsigned blocks_for(int64_t threads) { return static_cast<unsigned>((threads + kThreads - 1) / kThreads); }

template <typename Body>
void start(const Body& body) {
  if constexpr (RunsByWarp<Body>) {
    if (body.tasks() > 0) by_warp<<<blocks_for(body.tasks() * kWarp), kThreads>>>(body, body.tasks());
  } else {
    const Extent extent = body.extent();
    const int64_t spans = (extent.columns + kSpan - 1) / kSpan;
    if (extent.rows * spans > 0) by_span<<<blocks_for(extent.rows * spans), kThreads>>>(body, extent, spans);
  }
}

}  // namespace

std::string launch(const Program& program, int device) {
  if (cudaSetDevice(device) == cudaSuccess) std::visit([](const auto& body) { start(body); }, program);
  const cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? "" : cudaGetErrorString(status);
}

}  // namespace bistable::gpu
