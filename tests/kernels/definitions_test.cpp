// Each tuned body against its ATen definition: on every instruction set, as a GPU's program on the host, and on GPUs.
#include <gmock/gmock.h>
#include <hwy/targets.h>

#include "kernels/checks.h"
#include "kernels/device.h"
#include "kernels/dispatch.h"

namespace bistable::kernels {
namespace {

void expect_all_pass(at::Device device, const std::string& where) {
  const std::vector<CheckResult> results = check_kernels(device);
  EXPECT_GE(results.size(), 8U);
  for (const auto& [kernel, problem] : results) EXPECT_EQ(problem, "") << kernel << " on " << where;
}

TEST(Definitions, HoldOnEveryInstructionSet) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    expect_all_pass(at::kCPU, hwy::TargetName(target));
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Definitions, HoldForTheGpusPrograms) {
  for (int gpu = 0; gpu < gpu_count(); ++gpu) expect_all_pass(open_device("cuda:" + std::to_string(gpu)), "a GPU");
  const CpuTakes guard(Bodies::kGpuPrograms);
  expect_all_pass(at::kCPU, "the host");
}

TEST(Dispatch, NoOtherDeviceTakesABodyThatIsNotTrusted) {
  const at::Tensor elsewhere = to_tensor(std::vector{1.F}, at::kCPU).to(at::kMeta);
  set_trusted(Kernel::kNorms, false);
  set_trusted(Kernel::kAdam, true);
  EXPECT_FALSE(is_tuned(elsewhere) || takes_gpu_body(elsewhere, Kernel::kNorms));
  EXPECT_TRUE(takes_gpu_body(elsewhere, Kernel::kAdam));
}

}  // namespace
}  // namespace bistable::kernels
