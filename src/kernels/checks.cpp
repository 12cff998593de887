#include "kernels/checks.h"

#include <fmt/format.h>

#include "kernels/check_cases.h"

namespace bistable::kernels {
namespace {

std::string first_mismatch(const CheckCase& check, at::Device device, at::ScalarType type) {
  const std::vector<at::Tensor> expected = [&] {
    const CpuTakes guard(Bodies::kDefinitions);
    return check.results({at::kCPU, type});
  }();
  const std::vector<at::Tensor> found = check.results({device, type});
  for (size_t i = 0; i < found.size(); ++i) {
    const double tolerance = check.slack * (found[i].scalar_type() == at::kBFloat16 ? 0x1p-7 : 1e-5);
    const auto allowed = tolerance * expected[i].abs().max().item<double>();
    const auto gap = found[i].to(at::kCPU, at::kDouble).sub(expected[i]).abs().max().item<double>();
    if (!(gap <= allowed)) {
      return fmt::format("result {} in {} is off by {:.3g}, where {:.3g} is allowed", i + 1, c10::toString(type), gap,
                         allowed);
    }
  }
  return "";
}

std::string problem_of(const CheckCase& check, at::Device device) try {
  const std::string problem = first_mismatch(check, device, at::kFloat);
  return problem.empty() ? first_mismatch(check, device, at::kBFloat16) : problem;
} catch (const c10::Error& error) {
  return error.msg();
} catch (const std::runtime_error& error) {
  return error.what();
}

}  // namespace

std::vector<CheckResult> check_kernels(at::Device device) {
  std::vector<CheckResult> results;
  const auto trust = [&](const CheckCase& check, bool trusted) {
    if (device.is_cuda()) set_trusted(check.kernel, trusted);
  };
  for (const CheckCase& check : check_cases()) trust(check, false);
  for (const CheckCase& check : check_cases()) {
    if (check.kernel == Kernel::kFlashAttention && device.is_cpu()) continue;
    trust(check, true);
    results.push_back({check.name, problem_of(check, device)});
    trust(check, results.back().problem.empty());
  }
  return results;
}

}  // namespace bistable::kernels
