#include "kernels/jobs.h"

#include <ATen/Parallel.h>
#include <omp.h>

#include <exception>
#include <vector>

namespace bistable {

Jobs::Jobs(int64_t count, int64_t bytes_each, at::Device device) : count_(count) {
  constexpr int64_t kMostBytes = int64_t{1} << 29;
  constexpr int64_t kFewestEach = 4;
  const int threads = at::get_num_threads();
  if (device.is_cpu() && count >= kFewestEach * threads && bytes_each <= kMostBytes / threads) workers_ = threads;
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
