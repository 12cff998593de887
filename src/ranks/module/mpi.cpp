// A library of its own: Open MPI takes longer to load than everything else together, and few commands need it.
#include "core/error.h"
#include "ranks/transport.h"

#define OMPI_SKIP_MPICXX 1
#include <mpi.h>

#include <chrono>
#include <mutex>
#include <numeric>
#include <thread>
#include <utility>

namespace bistable::ranks {
namespace {

using namespace std::chrono_literals;

int as_count(size_t count) {
  if (!std::in_range<int>(count)) fail("a message of {} items is too long for MPI; use more ranks", count);
  return static_cast<int>(count);
}

// A collective operation under way. Open MPI moves data only while it is being asked, and spins when it is waited for.
class Request {
 public:
  template <typename Start>
  explicit Request(const Start& start) {
    const std::scoped_lock lock(mutex());
    start(&handle_);
  }

  // Keeps the data moving while the caller computes.
  void tend() {
    tender_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested() && !is_done()) std::this_thread::sleep_for(500us);
    });
  }

  void wait() {
    tender_ = {};
    // A long wait means that another rank has work, and may need this processor.
    const auto patience = std::chrono::steady_clock::now() + 5ms;
    while (!is_done())
      std::chrono::steady_clock::now() < patience ? std::this_thread::yield() : std::this_thread::sleep_for(200us);
  }

 private:
  static std::mutex& mutex() {
    static std::mutex one_caller;
    return one_caller;
  }

  bool is_done() {
    const std::scoped_lock lock(mutex());
    int done = 0;
    MPI_Test(&handle_, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }

  MPI_Request handle_ = MPI_REQUEST_NULL;
  std::jthread tender_;
};

class Mpi final : public Launcher {
 public:
  Mpi() {
    int granted = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted);
    if (granted < MPI_THREAD_SERIALIZED) fail("this MPI library cannot be called from two threads");
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    for (const auto& [group, place] : {std::pair{MPI_COMM_WORLD, &in_job}, {machine, &on_machine}}) {
      MPI_Comm_rank(group, &place->index);
      MPI_Comm_size(group, &place->count);
    }
    MPI_Comm_free(&machine);
  }

  Finish gather(const at::Tensor& share, const at::Tensor& whole) override {
    const int bytes = as_count(share.nbytes());
    const auto request = std::make_shared<Request>([&](MPI_Request* handle) {
      MPI_Iallgather(share.const_data_ptr(), bytes, MPI_BYTE, whole.data_ptr(), bytes, MPI_BYTE, MPI_COMM_WORLD,
                     handle);
    });
    request->tend();
    return [request] { request->wait(); };
  }

  // MPI_Ireduce_scatter would pass everything through one rank, and promises no order of addition.
  Finish reduce(const at::Tensor& whole, const at::Tensor& total, Buffer& room) override {
    const int count = as_count(total.numel());
    const at::Tensor shares = room.take(1, whole.numel(), whole.options()).view({in_job.count, count});
    const auto request = std::make_shared<Request>([&](MPI_Request* handle) {
      MPI_Ialltoall(whole.const_data_ptr(), count, MPI_FLOAT, shares.data_ptr(), count, MPI_FLOAT, MPI_COMM_WORLD,
                    handle);
    });
    request->tend();
    return [request, shares, total] {
      request->wait();
      for (const at::Tensor& share : shares.unbind()) total.add_(share);
    };
  }

  std::string broadcast(std::string bytes) override {
    int size = as_count(bytes.size());
    Request([&](MPI_Request* handle) { MPI_Ibcast(&size, 1, MPI_INT, 0, MPI_COMM_WORLD, handle); }).wait();
    bytes.resize(size);
    Request([&](MPI_Request* handle) { MPI_Ibcast(bytes.data(), size, MPI_BYTE, 0, MPI_COMM_WORLD, handle); }).wait();
    return bytes;
  }

  std::vector<std::string> collect(std::string_view bytes) override {
    std::vector<int> sizes(in_job.count);
    const int size = as_count(bytes.size());
    Request([&](MPI_Request* handle) {
      MPI_Igather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, 0, MPI_COMM_WORLD, handle);
    }).wait();
    if (in_job.index > 0) {
      Request([&](MPI_Request* handle) {
        MPI_Issend(bytes.data(), size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, handle);
      }).wait();
      return {};
    }
    std::vector<std::string> all{std::string(bytes)};
    for (int rank = 1; rank < in_job.count; ++rank) {
      char* const room = all.emplace_back(sizes[rank], '\0').data();
      Request([&](MPI_Request* handle) {
        MPI_Irecv(room, sizes[rank], MPI_BYTE, rank, 0, MPI_COMM_WORLD, handle);
      }).wait();
    }
    return all;
  }

  void end(bool abruptly, int status) override { abruptly ? MPI_Abort(MPI_COMM_WORLD, status) : MPI_Finalize(); }
};

}  // namespace

extern "C" Launcher* bistable_start_mpi() { return new Mpi(); }

}  // namespace bistable::ranks
