#include "cuda/device/diagnosis.hpp"

#include <gmock/gmock.h>

namespace mdmini::cuda {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST(Diagnosis, MachineCodeRunsOnLaterGpusOfItsMajorVersionOnly) {
  const CudaBuild build{"13.2.51", "3.2.0", "", {80, 103}, {75}};
  EXPECT_FALSE(needs_jit(build, 80));
  EXPECT_FALSE(needs_jit(build, 89));
  for (const int other : {75, 90, 100, 120}) EXPECT_TRUE(needs_jit(build, other)) << other;
}

TEST(Diagnosis, NamesTheBuildTheDeviceAndTheFix) {
  const CudaBuild build{"13.2.51", "3.2.0", "", {100, 120}, {}};
  GpuProperties gpu;
  gpu.compute_capability = 90;
  gpu.driver_cuda = "13.0";
  const Device device{"NVIDIA H100", 0, gpu};
  EXPECT_THAT(describe_missing_code(build, device),
              AllOf(HasSubstr("H100 (sm_90)"), HasSubstr("sm_100, sm_120"),
                    HasSubstr("PTX for none"), HasSubstr("-DCMAKE_CUDA_ARCHITECTURES=90")));
  EXPECT_THAT(describe_new_ptx(build, device),
              AllOf(HasSubstr("CUDA 13.2.51"), HasSubstr("supports CUDA 13.0"),
                    HasSubstr("update the driver")));
  EXPECT_THAT(describe_old_driver(build, "12.4"),
              AllOf(HasSubstr("CUDA 12.4"), HasSubstr("CUDA 13.2.51")));
}

}  // namespace
}  // namespace mdmini::cuda
