// A program whose OpenMP runtime binds the main thread before `main`.

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "tests/support/fixture.h"

extern "C" int omp_get_max_threads();

namespace weft {
namespace {

TEST(OpenMpDeathTest, TheRuntimeUsesEveryCpuOfTheProcess) {
  // The death test's child starts anew, and inherits these.
  setenv("EXPECTED_CPU_COUNT", std::to_string(test::CountAllowedCpus()).c_str(),
         0);
  setenv("OMP_PROC_BIND", "true", 1);
  const auto run = [] {
    const int expected_count = std::stoi(std::getenv("EXPECTED_CPU_COUNT"));
    EXPECT_EQ(omp_get_max_threads(), expected_count);
    const int bound_count = test::CountAllowedCpus();
    EXPECT_TRUE(bound_count < expected_count || expected_count == 1);
    test::RunFiber({}, [&] {
      EXPECT_EQ(NumCpus(), expected_count);
      // Past the first time that the runtime reads its CPUs again.
      Sleep(absl::Milliseconds(600)).IgnoreError();
      EXPECT_EQ(NumCpus(), expected_count);
    });
    EXPECT_EQ(test::CountAllowedCpus(), bound_count);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace weft
