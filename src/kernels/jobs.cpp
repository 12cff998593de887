#include "kernels/jobs.h"

#include <ATen/Parallel.h>
#include <omp.h>

#include <algorithm>
#include <exception>
#include <vector>

#include "kernels/device.h"

namespace bistable {
namespace {

int64_t most_at_once(int64_t bytes_each) {
  constexpr int64_t kBytesForAThread = int64_t{1} << 28;
  static const int64_t spare_bytes = memory_of(at::kCPU) / 4;
  const int64_t threads = at::get_num_threads();
  const int64_t bytes = std::min(threads * kBytesForAThread, spare_bytes);
  return std::min(threads, bytes / std::max<int64_t>(bytes_each, 1));
}

}  // namespace

Jobs::Jobs(int64_t count, int64_t bytes_each, at::Device device) : count_(count) {
  constexpr int64_t kFewestEach = 4;
  const int threads = at::get_num_threads();
  if (device.is_cpu() && count >= kFewestEach * threads && most_at_once(bytes_each) == threads) workers_ = threads;
}

Jobs Jobs::serial(int64_t count, int64_t bytes_each) {
  return {count, static_cast<int>(std::max<int64_t>(std::min(count, most_at_once(bytes_each)), 1))};
}

void Jobs::run(const std::function<void(int64_t, int)>& work) const {
  if (workers_ == 1) {
    for (int64_t job = 0; job < count_; ++job) work(job, 0);
    return;
  }
  std::vector<std::exception_ptr> errors(count_);
#pragma omp parallel for schedule(dynamic) num_threads(workers_)
  for (int64_t job = 0; job < count_; ++job) {
    try {
      work(job, omp_get_thread_num());
    } catch (...) {
      errors[job] = std::current_exception();
    }
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace bistable
