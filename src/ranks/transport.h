#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <string>

#include "kernels/buffer.h"

namespace bistable::ranks {

// Ends a transfer. On a GPU it only makes later kernels wait.
using Finish = std::function<void()>;

// Moves flat tensors between all ranks, which must start the same transfers in the same order.
class Transport {
 public:
  virtual ~Transport() = default;

  // Fills `whole` with every rank's share, in the ranks' order.
  virtual Finish gather(const at::Tensor& share, const at::Tensor& whole) = 0;
  // Adds to `total` this rank's share of the sum of every rank's `whole`, in FP32. It uses `room` until then.
  virtual Finish reduce(const at::Tensor& whole, const at::Tensor& total, Buffer& room) = 0;
};

struct Place {
  int index = 0;
  int count = 1;
};

// The transport for the CPU, which also holds the job together.
class Launcher : public Transport {
 public:
  Place in_job, on_machine;

  // The first rank's bytes.
  virtual std::string broadcast(std::string bytes) = 0;
  // On the first rank, every rank's bytes in order.
  virtual std::vector<std::string> collect(std::string_view bytes) = 0;
  // Abruptly, it ends every rank with that status. Otherwise all must call it.
  virtual void end(bool abruptly, int status) = 0;
};

// The entry of the MPI module.
extern "C" Launcher* bistable_start_mpi();

// Fails if this build lacks the library.
std::unique_ptr<Transport> start_nccl(Launcher& launcher, at::Device device);

}  // namespace bistable::ranks
