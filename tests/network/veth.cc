#include "tests/network/veth.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <thread>

#include "absl/strings/str_format.h"

namespace weft::test {
namespace {

constexpr std::array kNames = {"near", "far"};

}  // namespace

absl::StatusOr<std::unique_ptr<Veth>> Veth::Make(int queues) {
  std::unique_ptr<Veth> veth(new Veth);
  for (const Side side : {kFar, kNear}) {
    if (unshare(CLONE_NEWNET) != 0) {
      return absl::ErrnoToStatus(errno, "cannot make a network namespace");
    }
    veth->namespaces_[side] =
        open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
  }
  absl::Status status = veth->Shell(
      kNear, absl::StrFormat(
                 "ip link add near numtxqueues %1$d numrxqueues %1$d type veth "
                 "peer far numtxqueues %1$d numrxqueues %1$d "
                 "netns /proc/%2$d/fd/%3$d",
                 queues, getpid(), veth->namespaces_[kFar]));
  for (const Side side : {kNear, kFar}) {
    status.Update(veth->Shell(
        side, absl::StrFormat("ip -batch - <<END\n"
                              "link set lo up\n"
                              "link set %1$s addrgenmode none\n"
                              "link set %1$s address 02:00:00:00:00:0%2$d up\n"
                              "address add 10.9.0.%2$d/24 dev %1$s\n"
                              "address add fd09::%2$d/64 dev %1$s nodad\n"
                              "address add fe80::%2$d/64 dev %1$s nodad\n"
                              "END",
                              kNames[side], side + 1)));
  }
  // The kernel notes the carrier in the background, and drops frames until
  // then.
  for (const Side side : {kNear, kFar}) {
    if (!status.ok()) return status;
    status = veth->Shell(
        side, absl::StrFormat("until ip link show %s | grep -q 'state UP'; "
                              "do sleep 0.01; done",
                              kNames[side]));
  }
  if (!status.ok()) return status;
  return veth;
}

Veth::~Veth() {
  for (const int fd : namespaces_) close(fd);
}

void Veth::On(Side side, absl::FunctionRef<void()> work) const {
  std::thread([&] {
    if (setns(namespaces_[side], CLONE_NEWNET) != 0) std::abort();
    work();
  }).join();
}

absl::Status Veth::Shell(Side side, const std::string& script) const {
  const std::string whole = "set -e; PATH=$PATH:/usr/sbin:/sbin\n" + script;
  int status = 0;
  On(side, [&] { status = std::system(whole.c_str()); });
  return status == 0 ? absl::OkStatus()
                     : absl::InternalError("this failed: " + script);
}

absl::Status Veth::Moderate(Side side, absl::Duration interval) const {
  // A veth has a receive ring only with GRO on, and a sender with TSO skips it.
  const Side other = side == kNear ? kFar : kNear;
  absl::Status status =
      Shell(other,
            absl::StrFormat("ethtool -K %s tso off >/dev/null", kNames[other]));
  // sysfs shows the interfaces of the namespace that mounted it.
  status.Update(Shell(
      side, absl::StrFormat("ethtool -K %1$s gro on\n"
                            "unshare --mount sh -ec 'mount -t sysfs none /sys\n"
                            "cd /sys/class/net/%1$s\n"
                            "echo %2$d >gro_flush_timeout\n"
                            "echo 1000000000 >napi_defer_hard_irqs'",
                            kNames[side], absl::ToInt64Nanoseconds(interval))));
  return status;
}

}  // namespace weft::test
