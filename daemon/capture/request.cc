#include "daemon/capture/request.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace weft::daemon {
namespace {

namespace fs = std::filesystem;
using internal::Answer;
using internal::Mailbox;

constexpr absl::Duration kPatience = absl::Seconds(10);

absl::Status ErrorOfProc(int error) {
  if (error == EACCES || error == EPERM) {
    return absl::PermissionDeniedError(
        "permission denied: be its user, or root");
  }
  if (error == ENOENT || error == ESRCH) {
    return absl::NotFoundError("there is no such process");
  }
  return absl::ErrnoToStatus(error, "cannot inspect it");
}

absl::StatusOr<fs::path> FindMailbox(const fs::path& descriptors) {
  const std::string wanted =
      absl::StrCat("/memfd:", internal::kMailboxName, " (deleted)");
  std::error_code error;
  for (fs::directory_iterator link(descriptors, error), end;
       !error && link != end; link.increment(error)) {
    if (fs::read_symlink(*link, error) == wanted) return link->path();
    if (error.value() == ENOENT) error.clear();
  }
  if (error) return ErrorOfProc(error.value());
  return absl::NotFoundError("it is running no Weft runtime");
}

// Opens a descriptor's link only if its file is on that kind of file system,
// since merely opening a device can act on it.
absl::StatusOr<int> OpenLink(const fs::path& link, int64_t kind, int flags) {
  const int place = open(link.c_str(), O_PATH | O_CLOEXEC);
  if (place < 0) return ErrorOfProc(errno);
  const absl::Cleanup close_place = [place] { close(place); };
  struct statfs system{};
  struct stat file{};
  if (fstatfs(place, &system) != 0 || system.f_type != kind ||
      fstat(place, &file) != 0 ||
      !(S_ISREG(file.st_mode) || S_ISFIFO(file.st_mode))) {
    return absl::DataLossError("its mailbox is corrupt");
  }
  const int fd = open(absl::StrCat("/proc/self/fd/", place).c_str(),
                      flags | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return ErrorOfProc(errno);
  return fd;
}

absl::Status ToStatus(Answer answer) {
  switch (answer) {
    case Answer::kAccepted:
      return absl::OkStatus();
    case Answer::kBusy:
      return absl::UnavailableError(absl::StrCat(
          "it is already serving ", internal::kMaxClients, " such commands"));
    case Answer::kNoFlightRecorder:
      return absl::FailedPreconditionError(
          "its flight recorder is off (see WEFTDEBUG=flight=DIRECTORY)");
    case Answer::kOutOfResources:
      return absl::ResourceExhaustedError(
          "it is out of memory, threads or descriptors");
    default:
      return absl::UnimplementedError("it does not know this request");
  }
}

absl::Status Ask(Mailbox& mailbox, int fd, internal::Request request,
                 absl::Duration duration) {
  if (mailbox.version.load() != internal::kMailboxVersion) {
    return absl::UnimplementedError("it uses another version of Weft");
  }
  const absl::Time give_up = absl::Now() + kPatience;
  const auto await = [&](const auto& done) {
    while (!done()) {
      if (absl::Now() > give_up) return false;
      absl::SleepFor(absl::Milliseconds(1));
    }
    return true;
  };
  // A client that gave up may have left a request that is yet to be answered.
  const auto answered = [&] {
    return mailbox.answered.load() == mailbox.asked.load();
  };
  if (await([&] { return flock(fd, LOCK_EX | LOCK_NB) == 0; }) &&
      await(answered)) {
    mailbox.request.store(request);
    mailbox.nanos.store(absl::ToInt64Nanoseconds(duration));
    mailbox.asked.fetch_add(1);
    internal::RingBell(mailbox);
    if (await(answered)) return ToStatus(mailbox.answer.load());
  }
  return absl::DeadlineExceededError(
      absl::StrCat("it has not answered in ", absl::FormatDuration(kPatience),
                   "; is it stopped?"));
}

absl::StatusOr<int> Request(const fs::path& descriptors,
                            internal::Request request,
                            absl::Duration duration) {
  const absl::StatusOr<fs::path> link = FindMailbox(descriptors);
  if (!link.ok()) return link.status();
  const absl::StatusOr<int> fd = OpenLink(*link, TMPFS_MAGIC, O_RDWR);
  if (!fd.ok()) return fd.status();
  const absl::Cleanup close_fd = [&fd] { close(*fd); };
  // A file that can shrink could be cut from under the mapping.
  const int seals = fcntl(*fd, F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 ||
      lseek(*fd, 0, SEEK_END) < static_cast<off_t>(sizeof(Mailbox::version))) {
    return absl::DataLossError("its mailbox is corrupt");
  }
  void* address = mmap(nullptr, sizeof(Mailbox), PROT_READ | PROT_WRITE,
                       MAP_SHARED, *fd, 0);
  if (address == MAP_FAILED) return ErrorOfProc(errno);
  const absl::Cleanup unmap = [address] { munmap(address, sizeof(Mailbox)); };
  auto& mailbox = *static_cast<Mailbox*>(address);
  absl::Status asked = Ask(mailbox, *fd, request, duration);
  if (!asked.ok()) return asked;
  return OpenLink(descriptors / absl::StrCat(mailbox.pipe.load()), PIPEFS_MAGIC,
                  O_RDONLY);
}

}  // namespace

absl::StatusOr<int> RequestTrace(pid_t pid, internal::Request request,
                                 absl::Duration duration) {
  absl::StatusOr<int> pipe =
      Request(absl::StrCat("/proc/", pid, "/fd"), request, duration);
  if (pipe.ok()) return pipe;
  return absl::Status(
      pipe.status().code(),
      absl::StrCat("process ", pid, ": ", pipe.status().message()));
}

}  // namespace weft::daemon
