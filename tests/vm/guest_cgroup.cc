#include "tests/vm/guest_cgroup.h"

#include <err.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

namespace weft::internal {
namespace {

constexpr char kRoot[] = "/sys/fs/cgroup";

void RequireGuest() {
  std::ifstream command_line("/proc/cmdline");
  for (std::string word; command_line >> word;) {
    if (word == "weft.guest=1") return;
  }
  errx(1, "refusing to change cgroups outside a guest_test");
}

void Write(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text << '\n' << std::flush)) {
    err(1, "cannot write \"%s\" to %s", text.c_str(), path.c_str());
  }
}

}  // namespace

GuestCgroup::GuestCgroup(const std::string& name, const GuestCgroup* parent) {
  RequireGuest();
  const std::string above = parent != nullptr ? parent->path_ : kRoot;
  Write(above + "/cgroup.subtree_control", "+cpu +cpuset");
  path_ = above + "/" + name;
  if (mkdir(path_.c_str(), 0755) != 0) err(1, "cannot make %s", path_.c_str());
}

GuestCgroup::~GuestCgroup() {
  std::ifstream members(path_ + "/cgroup.procs");
  for (std::string pid; members >> pid;) {
    Write(std::string(kRoot) + "/cgroup.procs", pid);
  }
  if (rmdir(path_.c_str()) != 0) err(1, "cannot remove %s", path_.c_str());
}

void GuestCgroup::SetQuota(double cpus) const {
  const std::string quota =
      cpus > 0 ? std::to_string(std::lround(cpus * 100'000)) : "max";
  Write(path_ + "/cpu.max", quota + " 100000");
}

void GuestCgroup::SetCpus(const std::string& list) const {
  Write(path_ + "/cpuset.cpus", list);
}

void GuestCgroup::Enter() const {
  Write(path_ + "/cgroup.procs", std::to_string(getpid()));
}

}  // namespace weft::internal
