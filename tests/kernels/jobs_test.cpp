#include "kernels/jobs.h"

#include <ATen/Parallel.h>
#include <gmock/gmock.h>

#include "kernels/device.h"
#include "support/errors.h"

namespace bistable {
namespace {

class OnThreeThreads : public testing::Test {
 protected:
  void SetUp() override { set_threads(3); }
  void TearDown() override { set_threads(before_); }

 private:
  int before_ = at::get_num_threads();
};

TEST_F(OnThreeThreads, OnlyManySmallJobsGoSideBySide) {
  EXPECT_EQ(Jobs(100, 1000, at::kCPU).workers(), 3);
  EXPECT_EQ(Jobs(4, 1000, at::kCPU).workers(), 1);
  EXPECT_EQ(Jobs(100, int64_t{1} << 30, at::kCPU).workers(), 1);
  EXPECT_EQ(Jobs(100, 1000, at::kMeta).workers(), 1);
}

TEST_F(OnThreeThreads, SerialJobsTakeWhatThreadsAndMemoryAllow) {
  EXPECT_EQ(Jobs::serial(4, 1000).workers(), 3);
  EXPECT_EQ(Jobs::serial(2, 0).workers(), 2);
  EXPECT_EQ(Jobs::serial(100, int64_t{3} << 27).workers(), 2);
  EXPECT_EQ(Jobs::serial(100, int64_t{1} << 40).workers(), 1);
  EXPECT_EQ(Jobs::serial(0, 1000).workers(), 1);
}

TEST_F(OnThreeThreads, EachJobRunsOnceAndTheEarliestErrorCounts) {
  std::vector<int> runs(100);
  const auto work = [&](int64_t job, int /*worker*/) {
    ++runs[job];
    if (job % 10 == 7) fail("job {} failed", job);
  };
  EXPECT_THAT([&] { Jobs(100, 1, at::kCPU).run(work); }, fails_with("job 7 failed"));
  EXPECT_THAT(runs, testing::Each(1));
}

TEST(Threads, ANumberOutOfRangeIsRefused) {
  for (const int64_t count : {int64_t{-1}, kMostThreads + 1})
    EXPECT_THAT([&] { set_threads(count); }, fails_with("from 0 to 1024"));
}

}  // namespace
}  // namespace bistable
