#include "tests/support/process.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <system_error>

namespace weft::test {
namespace {

// Empty once the descriptor is closed.
std::string TargetOf(const std::filesystem::path& link) {
  std::error_code closed;
  return std::filesystem::read_symlink(link, closed);
}

bool IsLasting(const std::filesystem::path& link) {
  const std::string target = TargetOf(link);
  if (!target.starts_with("/proc/") && !target.starts_with("/sys/")) {
    return !target.empty();
  }
  // The listing's own descriptor.
  if (target.ends_with("/fd")) return false;
  for (int looks = 0; looks < 200; ++looks) {
    usleep(1000);
    if (TargetOf(link) != target) return false;
  }
  return true;
}

}  // namespace

int CountAllowedCpus() {
  cpu_set_t allowed{};
  return syscall(SYS_sched_getaffinity, 0, sizeof(allowed), &allowed) > 0
             ? CPU_COUNT(&allowed)
             : 0;
}

int64_t ProcessStatus(const std::string& field) {
  std::ifstream status("/proc/self/status");
  int64_t value = -1;
  for (std::string word; status >> word;) {
    if (word == field + ":") status >> value;
  }
  return value;
}

int64_t OpenDescriptors() {
  int64_t count = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/self/fd")) {
    count += IsLasting(entry.path()) ? 1 : 0;
  }
  return count;
}

}  // namespace weft::test
