#include "runtime/topology/binding.h"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>

namespace weft::internal {

CpuSet CpuSet::OfThread(pid_t tid) {
  CpuSet set;
  syscall(SYS_sched_getaffinity, tid, sizeof(set.words_), set.words_.data());
  return set;
}

CpuSet CpuSet::Only(int cpu) {
  CpuSet set;
  set.Add(cpu);
  return set;
}

void CpuSet::Add(int cpu) {
  if (cpu < 0 || cpu >= kMaxCpus) return;
  words_[cpu / kWordBits] |= uint64_t{1} << (cpu % kWordBits);
}

bool CpuSet::Contains(int cpu) const {
  return cpu >= 0 && cpu < kMaxCpus &&
         ((words_[cpu / kWordBits] >> (cpu % kWordBits)) & 1) != 0;
}

int CpuSet::Count() const {
  int count = 0;
  for (uint64_t word : words_) count += std::popcount(word);
  return count;
}

int CpuSet::Next(int cpu) const {
  for (int at = cpu + 1; at < kMaxCpus; at += kWordBits - at % kWordBits) {
    const uint64_t rest = words_[at / kWordBits] >> (at % kWordBits);
    if (rest != 0) return at + std::countr_zero(rest);
  }
  return -1;
}

bool CpuSet::ApplyTo(pid_t tid) const {
  return syscall(SYS_sched_setaffinity, tid, sizeof(words_), words_.data()) ==
         0;
}

void PreferNode(void* address, size_t length, int node) {
  constexpr int kNodeBits = 1024;  // The largest MAX_NUMNODES.
  if (node < 0 || node >= kNodeBits) return;
  std::array<uint64_t, kNodeBits / 64> nodes{};
  nodes[node / 64] = uint64_t{1} << (node % 64);
  const int saved_errno = errno;
  // The kernel reads one bit fewer than it is told.
  syscall(SYS_mbind, address, length, uint64_t{MPOL_PREFERRED}, nodes.data(),
          uint64_t{kNodeBits + 1}, uint64_t{0});
  errno = saved_errno;
}

}  // namespace weft::internal
