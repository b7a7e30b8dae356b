// Real cgroups, for tests that run in the guest.

#ifndef WEFT_TESTS_VM_GUEST_CGROUP_H_
#define WEFT_TESTS_VM_GUEST_CGROUP_H_

#include <string>

namespace weft::internal {

// A v2 cgroup with the cpu and cpuset controllers. Any failure ends the process
// with the cause, and so does making one anywhere but in the guest.
class GuestCgroup {
 public:
  // The kernel lets a cgroup hold processes or have children, never both.
  explicit GuestCgroup(const std::string& name,
                       const GuestCgroup* parent = nullptr);
  GuestCgroup(const GuestCgroup&) = delete;
  GuestCgroup& operator=(const GuestCgroup&) = delete;
  // Moves the processes in it to the root cgroup, and removes it.
  ~GuestCgroup();

  // Writes cpu.max; 0 lifts the limit.
  void SetQuota(double cpus) const;
  // Writes cpuset.cpus, such as "0-3,6".
  void SetCpus(const std::string& list) const;
  // Moves the calling process here, with all its threads.
  void Enter() const;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace weft::internal

#endif  // WEFT_TESTS_VM_GUEST_CGROUP_H_
