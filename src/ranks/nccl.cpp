#include "core/error.h"
#include "ranks/transport.h"

#if BISTABLE_HAS_NCCL
#include <cuda_runtime_api.h>
#include <nccl.h>

#include <cstring>

namespace bistable::ranks {
namespace {

void require(cudaError_t status) {
  if (status != cudaSuccess) fail("CUDA failed: {}", cudaGetErrorString(status));
}

void require(ncclResult_t status) {
  if (status != ncclSuccess) fail("NCCL failed: {}. Each rank needs a GPU of its own", ncclGetErrorString(status));
}

// Transfers have a stream of their own, so they overlap the kernels on the default one.
class Nccl final : public Transport {
 public:
  Nccl(Launcher& launcher, at::Device device) {
    ncclUniqueId id{};
    if (launcher.in_job.index == 0) require(ncclGetUniqueId(&id));
    std::memcpy(id.internal, launcher.broadcast({id.internal, sizeof(id.internal)}).data(), sizeof(id.internal));
    require(cudaSetDevice(device.index()));
    require(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    require(ncclCommInitRank(&group_, launcher.in_job.count, id, launcher.in_job.index));
  }

  Finish gather(const at::Tensor& share, const at::Tensor& whole) override {
    mark(nullptr, stream_)();
    require(ncclAllGather(share.const_data_ptr(), whole.data_ptr(), share.nbytes(), ncclUint8, group_, stream_));
    return mark(stream_, nullptr);
  }

  Finish reduce(const at::Tensor& whole, const at::Tensor& total, Buffer& room) override {
    const at::Tensor sum = room.take(1, total.numel(), total.options()).view(-1);
    mark(nullptr, stream_)();
    require(
        ncclReduceScatter(whole.const_data_ptr(), sum.data_ptr(), sum.numel(), ncclFloat, ncclSum, group_, stream_));
    return [arrive = mark(stream_, nullptr), sum, total] {
      arrive();
      total.add_(sum);
    };
  }

 private:
  // Calling the result makes `follower` wait for all that `leader` holds now.
  static Finish mark(cudaStream_t leader, cudaStream_t follower) {
    cudaEvent_t made = nullptr;
    require(cudaEventCreateWithFlags(&made, cudaEventDisableTiming));
    const std::shared_ptr<CUevent_st> event(made, cudaEventDestroy);
    require(cudaEventRecord(made, leader));
    return [event, follower] { require(cudaStreamWaitEvent(follower, event.get())); };
  }

  ncclComm_t group_ = nullptr;
  cudaStream_t stream_ = nullptr;
};

}  // namespace

std::unique_ptr<Transport> start_nccl(Launcher& launcher, at::Device device) {
  return std::make_unique<Nccl>(launcher, device);
}

}  // namespace bistable::ranks
#else
std::unique_ptr<bistable::ranks::Transport> bistable::ranks::start_nccl(Launcher& /*launcher*/, at::Device /*device*/) {
  fail("this build was made without NCCL, so it cannot shard over GPUs");
}
#endif
