#include "daemon/export/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <ostream>
#include <string>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/random/random.h"
#include "absl/strings/str_cat.h"

namespace weft::daemon {
namespace {

using Writer = absl::FunctionRef<void(std::ostream&)>;

// Leaves the cause of a failure in errno.
bool Fill(const std::filesystem::path& path, Writer write) {
  std::ofstream out(path, std::ios::binary);
  if (!out) return false;
  write(out);
  out.close();
  return out.good();
}

}  // namespace

absl::Status WriteOutputFile(const std::string& path, Writer write) {
  const auto failure = [&] {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", path));
  };
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    return Fill(path, write) ? absl::OkStatus() : failure();
  }
  if (exists && access(path.c_str(), W_OK) != 0) return failure();

  // A symbolic link stays, and its target is replaced.
  std::error_code error;
  const std::filesystem::path target =
      std::filesystem::weakly_canonical(path, error);
  errno = error.value();
  if (error) return failure();
  const std::filesystem::path partial =
      target.parent_path() /
      absl::StrCat(".weft-", absl::Hex(absl::BitGen()()), ".partial");
  const int fd = open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      exists ? S_IRUSR | S_IWUSR : DEFFILEMODE);
  if (fd < 0) return failure();
  const absl::Cleanup remove = [&] {
    close(fd);
    unlink(partial.c_str());
  };
  const bool written =
      Fill(partial, write) &&
      (!exists || fchmod(fd, old.st_mode & ACCESSPERMS) == 0) &&
      fsync(fd) == 0 && rename(partial.c_str(), target.c_str()) == 0;
  return written ? absl::OkStatus() : failure();
}

}  // namespace weft::daemon
