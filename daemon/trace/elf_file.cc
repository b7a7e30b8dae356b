#include "daemon/trace/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "observability/trace/elf_functions.h"

namespace weft::daemon {
namespace {

int Find(const std::string& root, const std::string& path) {
  constexpr int kFlags = O_PATH | O_CLOEXEC;
  if (root.empty()) return open(path.c_str(), kFlags);
  const int directory = open(root.c_str(), kFlags);
  if (directory < 0) return -1;
  const absl::Cleanup closer = [directory] { close(directory); };
  const open_how how = {.flags = kFlags, .mode = 0, .resolve = RESOLVE_IN_ROOT};
  return static_cast<int>(
      syscall(SYS_openat2, directory, path.c_str(), &how, sizeof(how)));
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::Open(const std::string& root,
                                       const std::string& path) {
  const int found = Find(root, path);
  if (found < 0) return nullptr;
  const absl::Cleanup closer = [found] { close(found); };
  struct stat status{};
  if (fstat(found, &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size == 0) {
    return nullptr;
  }
  const int fd = open(absl::StrCat("/proc/self/fd/", found).c_str(),
                      O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return nullptr;
  elf_version(EV_CURRENT);
  std::unique_ptr<ElfFile> file(new ElfFile(fd));
  return elf_kind(file->elf_) == ELF_K_ELF ? std::move(file) : nullptr;
}

// Not mapped, as a file that shrinks would then raise SIGBUS.
ElfFile::ElfFile(int fd) : fd_(fd), elf_(elf_begin(fd, ELF_C_READ, nullptr)) {}

ElfFile::~ElfFile() {
  elf_end(elf_);
  close(fd_);
}

std::string ElfFile::BuildId() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_, &bytes);
  if (size <= 0) return "";
  return absl::BytesToHexString(
      {static_cast<const char*>(bytes), static_cast<size_t>(size)});
}

void ElfFile::ReadFunctions() {
  internal::trace::ForEachFunction(
      elf_, [this](uint64_t begin, uint64_t size, const auto& read_name) {
        if (const char* name = read_name()) {
          functions_.push_back({begin, size, name});
        }
      });
  // Of aliases the last is found.
  std::ranges::sort(functions_, [](const Entry& a, const Entry& b) {
    return a.begin != b.begin ? a.begin < b.begin
                              : internal::trace::IsBetterAlias(b.name, a.name);
  });
}

const char* ElfFile::Function(uint64_t address) {
  if (!std::exchange(has_read_functions_, true)) ReadFunctions();
  auto entry = std::ranges::upper_bound(functions_, address, {}, &Entry::begin);
  if (entry == functions_.begin()) return nullptr;
  --entry;
  return address - entry->begin < entry->size ? entry->name : nullptr;
}

}  // namespace weft::daemon
