#include "runtime/topology/cgroup.h"

#include <sys/resource.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string>

#include "gtest/gtest.h"

namespace weft::internal {
namespace {

constexpr char kV2Mount[] =
    "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";
constexpr char kHybridMounts[] =
    "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "31 30 0:27 / /cg/unified rw - cgroup2 cgroup2 rw\n"
    "32 30 0:28 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
    "33 30 0:29 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n";

class CgroupTest : public testing::Test {
 protected:
  ~CgroupTest() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) {
    const std::filesystem::path file = root_ + path;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text;
  }
  void Join(const std::string& cgroup, const std::string& mountinfo) {
    Write("/proc/self/cgroup", cgroup);
    Write("/proc/self/mountinfo", mountinfo);
  }
  void WriteV1Quota(const std::string& directory, const std::string& quota) {
    Write(directory + "/cpu.cfs_quota_us", quota + "\n");
    Write(directory + "/cpu.cfs_period_us", "100000\n");
  }
  CpuLimit Read() { return ReadCpuLimit(root_); }

 private:
  const std::string root_ = testing::TempDir() + "/cgroup_root";
};

TEST_F(CgroupTest, NoProcMeansNoLimit) {
  EXPECT_EQ(Read().cpus, 0);
  EXPECT_EQ(Read().source, "");
}

TEST_F(CgroupTest, UnlimitedLeafInheritsItsParentsQuotaAndThrottling) {
  Join("0::/pod/app\n", kV2Mount);
  Write("/sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  Write("/sys/fs/cgroup/pod/app/cpu.stat", "nr_throttled 0\n");
  Write("/sys/fs/cgroup/pod/cpu.max", "400000 100000\n");
  Write("/sys/fs/cgroup/pod/cpu.stat",
        "nr_periods 9\nnr_throttled 7\nthrottled_usec 1500\n");
  const CpuLimit limit = Read();
  EXPECT_EQ(limit.cpus, 4);
  EXPECT_EQ(limit.source, "/sys/fs/cgroup/pod/cpu.max");
  EXPECT_EQ(limit.throttled_periods, 7);
  EXPECT_EQ(limit.throttled_nanos, 1'500'000);
}

TEST_F(CgroupTest, TightestAncestorWinsWhateverItsPeriod) {
  Join("0::/a/b/c\n", kV2Mount);
  Write("/sys/fs/cgroup/a/cpu.max", "30000 10000\n");
  Write("/sys/fs/cgroup/a/b/cpu.max", "150000 100000\n");
  Write("/sys/fs/cgroup/a/b/c/cpu.max", "2000 1000\n");
  EXPECT_EQ(Read().cpus, 1.5);
  EXPECT_EQ(Read().source, "/sys/fs/cgroup/a/b/cpu.max");
}

TEST_F(CgroupTest, RootOfACgroupNamespace) {
  Join("0::/\n", kV2Mount);
  EXPECT_EQ(Read().cpus, 0);
  Write("/sys/fs/cgroup/cpu.max", "50000 100000\n");
  EXPECT_EQ(Read().cpus, 0.5);
  EXPECT_EQ(Read().source, "/sys/fs/cgroup/cpu.max");
}

TEST_F(CgroupTest, HybridUsesTheV1CpuController) {
  Join("0::/app\n5:cpuset:/other\n4:cpu,cpuacct:/pod/app\n", kHybridMounts);
  Write("/cg/unified/app/cpu.max", "100000 100000\n");
  WriteV1Quota("/cg/cpuset/pod/app", "100000");
  WriteV1Quota("/cg/cpu,cpuacct/pod/app", "-1");
  WriteV1Quota("/cg/cpu,cpuacct/pod", "250000");
  Write("/cg/cpu,cpuacct/pod/cpu.stat", "nr_throttled 2\nthrottled_time 42\n");
  const CpuLimit limit = Read();
  EXPECT_EQ(limit.cpus, 2.5);
  EXPECT_EQ(limit.source, "/cg/cpu,cpuacct/pod/cpu.cfs_quota_us");
  EXPECT_EQ(limit.throttled_periods, 2);
  EXPECT_EQ(limit.throttled_nanos, 42);
}

TEST_F(CgroupTest, HybridUsesV2WhenNoV1HierarchyHasTheController) {
  Join("5:cpuset:/other\n0::/app\n", kHybridMounts);
  Write("/cg/unified/app/cpu.max", "300000 100000\n");
  EXPECT_EQ(Read().cpus, 3);
}

TEST_F(CgroupTest, ContainerSeesItsOwnCgroupAtTheMountPoint) {
  const std::string mount =
      "9 8 0:9 /docker/ab /cg ro - cgroup cgroup rw,cpu\n";
  WriteV1Quota("/cg", "200000");
  Join("4:cpu:/docker/ab\n", mount);
  EXPECT_EQ(Read().cpus, 2);
  Join("4:cpu:/docker/abc\n", mount);
  EXPECT_EQ(Read().cpus, 0);
}

TEST_F(CgroupTest, CgroupOutsideTheNamespaceIsNotUnderItsLimit) {
  Join("0::/../other\n", kV2Mount);
  Write("/sys/fs/cgroup/cpu.max", "100000 100000\n");
  EXPECT_EQ(Read().cpus, 0);
}

TEST_F(CgroupTest, PrefersTheMountThatShowsMostAncestors) {
  Join("0::/a/b\n",
       std::string("9 8 0:9 /a/b /leaf rw - cgroup2 none rw\n") + kV2Mount);
  Write("/leaf/cpu.max", "max 100000\n");
  Write("/sys/fs/cgroup/a/cpu.max", "300000 100000\n");
  EXPECT_EQ(Read().cpus, 3);
}

TEST_F(CgroupTest, LaterMountHidesAnEarlierOne) {
  Join("0::/a\n", std::string(kV2Mount) +
                      "31 30 0:26 /a /sys/fs/cgroup rw - cgroup2 none rw\n");
  Write("/sys/fs/cgroup/cpu.max", "300000 100000\n");
  Write("/sys/fs/cgroup/a/cpu.max", "100000 100000\n");  // A child, /a/a.
  EXPECT_EQ(Read().cpus, 3);
}

TEST_F(CgroupTest, MountPathsAreEscapedAndCgroupPathsAreNot) {
  Join("0::/a\\x2db/c:d e\n",
       "9 8 0:9 /a\\134x2db /my\\040cg rw - cgroup2 none rw\n");
  Write("/my cg/c:d e/cpu.max", "300000 100000\n");
  EXPECT_EQ(Read().source, "/my cg/c:d e/cpu.max");
}

TEST_F(CgroupTest, FindsTheMountAmongThousands) {
  std::string mounts;
  for (int i = 0; i < 5000; ++i) mounts += "9 8 0:9 / /m rw - tmpfs none rw\n";
  Join("0::/\n", mounts + kV2Mount);
  Write("/sys/fs/cgroup/cpu.max", "300000 100000\n");
  EXPECT_EQ(Read().cpus, 3);
}

TEST_F(CgroupTest, SkipsWhatItCannotReadOrUnderstand) {
  Join("0::/a/b/absent/d\n", kV2Mount);
  Write("/sys/fs/cgroup/cpu.max", "600000 100000\n");
  // Root can read any file, but not a directory.
  Write("/sys/fs/cgroup/a/cpu.max/file", "");
  for (const char* text : {"", "100000", "1 0", "-5 10", "1 2 3", "nan 1"}) {
    Write("/sys/fs/cgroup/a/b/cpu.max", text);
    EXPECT_EQ(Read().cpus, 6) << text;
    EXPECT_EQ(Read().error, 0) << text;
  }
}

TEST_F(CgroupTest, TellsAShortageOfDescriptorsFromNoQuota) {
  Join("0::/\n", kV2Mount);
  Write("/sys/fs/cgroup/cpu.max", "300000 100000\n");
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none = {0, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  const CpuLimit starved = Read();
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  EXPECT_EQ(starved.error, EMFILE);
  EXPECT_EQ(Read().error, 0);
}

}  // namespace
}  // namespace weft::internal
