#include "ranks/ranks.h"

#include <ATen/Parallel.h>
#include <dlfcn.h>

#include <cmath>
#include <thread>

#include "core/environment.h"
#include "core/error.h"
#include "core/progress.h"
#include "kernels/device.h"

namespace bistable::ranks {
namespace {

// They are never destroyed, since their libraries may be gone by then.
Launcher* launcher = nullptr;
Transport* between_gpus = nullptr;
bool in_job = false;

// CBOR carries numbers and paths exactly.
std::string encode(const Json& value) {
  std::string bytes;
  Json::to_cbor(value, bytes);
  return bytes;
}

Launcher* start_mpi() {
  void* const module = dlopen("libbistable_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  if (module == nullptr) fail("several ranks need a build with MPI: {}", dlerror());
  return reinterpret_cast<decltype(&bistable_start_mpi)>(dlsym(module, "bistable_start_mpi"))();
}

Json from_first(const Json& value) { return Json::from_cbor(launcher->broadcast(encode(value))); }

}  // namespace

void join() {
  constexpr const char* kOfMpirun = "OMPI_COMM_WORLD_SIZE";
  constexpr const char* kOfSrun = "SLURM_STEP_NUM_TASKS";
  const std::string started = variable({kOfMpirun, kOfSrun}).value_or("1");
  if (started == "1") return;
  launcher = start_mpi();
  if (std::to_string(launcher->in_job.count) != started)
    fail("{} ranks were started, but MPI finds {}. Under Slurm, use srun --mpi=pmix", started, launcher->in_job.count);
  // A defence's command is no rank.
  for (const char* name : {kOfMpirun, kOfSrun}) unsetenv(name);
  share_machine(launcher->on_machine.index, launcher->on_machine.count);
}

void leave(int status) {
  if (launcher == nullptr) return;
  if (!in_job && launcher->in_job.index == 0) from_first(nullptr);
  launcher->end(in_job, status);
}

std::string take_turn_to_fail() {
  using namespace std::chrono_literals;
  if (leads()) return "";
  std::this_thread::sleep_for(2s + (2s * std::log2(place().index)));
  return fmt::format("rank {}: ", place().index);
}

Place place() { return in_job ? launcher->in_job : Place(); }
int available() { return launcher == nullptr || in_job ? 1 : launcher->in_job.count; }

Json share_job(const Json& request, const std::function<Json()>& own_share) {
  if (available() == 1) return own_share();
  from_first({{"threads", at::get_num_threads()}, {"request", request}});
  in_job = true;
  try {
    Json result = own_share();
    in_job = false;
    return result;
  } catch (const Error& error) {
    throw std::runtime_error(error.what());
  }
}

bool serve(const std::function<void(const Json& request)>& do_share) {
  if (launcher == nullptr || launcher->in_job.index == 0) return false;
  start_logging(/*quiet=*/true);
  for (Json job = from_first({}); !job.is_null(); job = from_first({})) {
    in_job = true;
    set_threads(job["threads"]);
    do_share(job["request"]);
    in_job = false;
  }
  return true;
}

Json broadcast(const Json& value) { return in_job ? from_first(value) : value; }

std::vector<std::string> collect(std::string_view bytes) {
  return in_job ? launcher->collect(bytes) : std::vector{std::string(bytes)};
}

std::vector<Json> collect_json(const Json& value) {
  std::vector<Json> values;
  for (const std::string& bytes : collect(encode(value))) values.push_back(Json::from_cbor(bytes));
  return values;
}

at::Tensor sum(const at::Tensor& values) {
  if (!in_job) return values;
  const at::Tensor all = values.new_empty({place().count, values.numel()});
  transport(values.device()).gather(values, all)();
  return all.sum(0).view_as(values);
}

Transport& transport(at::Device device) {
  if (device.is_cpu()) return *launcher;
  if (between_gpus == nullptr) between_gpus = start_nccl(*launcher, device).release();
  return *between_gpus;
}

}  // namespace bistable::ranks
