#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <functional>

namespace bistable {

// Does jobs that do not depend on each other. Where they are many and small, each gets one thread, since threads that
// share small operations mostly wait. Otherwise they go one at a time, on all threads.
class Jobs {
 public:
  Jobs(int64_t count, int64_t bytes_each, at::Device device);
  // For jobs that gain little from a second thread: as many at once as there are threads and memory for.
  static Jobs serial(int64_t count, int64_t bytes_each);

  [[nodiscard]] int workers() const { return workers_; }
  // Calls work(job, worker). If any fail, the error is the earliest job's.
  void run(const std::function<void(int64_t, int)>& work) const;

 private:
  Jobs(int64_t count, int workers) : count_(count), workers_(workers) {}

  int64_t count_;
  int workers_ = 1;
};

}  // namespace bistable
