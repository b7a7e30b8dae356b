#ifndef WEFT_DAEMON_TRACE_ELF_FILE_H_
#define WEFT_DAEMON_TRACE_ELF_FILE_H_

#include <libelf.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace weft::daemon {

// A program, a library, or the debugging information of one.
class ElfFile {
 public:
  // Null unless the path names a regular ELF file. Nothing else is opened, as
  // a FIFO would block and a device might act. With a `root`, the path and its
  // links mean what they would to a process that has that root directory.
  static std::unique_ptr<ElfFile> Open(const std::string& root,
                                       const std::string& path);

  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  Elf* elf() const { return elf_; }

  // In hexadecimal, or empty.
  std::string BuildId() const;

  // The mangled name of the function that holds the address, or null.
  const char* Function(uint64_t address);

 private:
  struct Entry {
    uint64_t begin;
    uint64_t size;
    const char* name;
  };

  explicit ElfFile(int fd);

  void ReadFunctions();

  int fd_;
  Elf* elf_;
  bool has_read_functions_ = false;
  std::vector<Entry> functions_;  // By address.
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_ELF_FILE_H_
