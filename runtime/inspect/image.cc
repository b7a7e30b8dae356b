#include "runtime/inspect/image.h"

#include <link.h>

#include <filesystem>
#include <new>
#include <span>
#include <string>
#include <system_error>
#include <utility>

#include "absl/strings/escaping.h"
#include "observability/trace/mapped_file.h"
#include "runtime/memory/pages.h"

namespace weft::internal {
namespace {

constexpr const char* kProgram = "/proc/self/exe";

std::string ReadLink(const std::string& link, const std::string& otherwise) {
  std::error_code failed;
  const std::string path = std::filesystem::read_symlink(link, failed);
  return failed ? otherwise : path;
}

std::span<const ElfW(Phdr)> SegmentsOf(const dl_phdr_info& object) {
  return {object.dlpi_phdr, object.dlpi_phnum};
}

std::string BuildIdOf(const dl_phdr_info& object) {
  for (const ElfW(Phdr) & segment : SegmentsOf(object)) {
    if (segment.p_type != PT_NOTE) continue;
    const size_t unit = segment.p_align == 8 ? 8 : 4;
    const auto* notes =
        reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      const absl::string_view owner(notes + at + sizeof(note), note.n_namesz);
      at = RoundUp(at + sizeof(note) + note.n_namesz, unit);
      if (note.n_type == NT_GNU_BUILD_ID &&
          at + note.n_descsz <= segment.p_memsz &&
          owner == absl::string_view(ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU))) {
        return absl::BytesToHexString({notes + at, note.n_descsz});
      }
      at = RoundUp(at + note.n_descsz, unit);
    }
  }
  return "";
}

// No exception may pass through libc, which would need memory to unwind and
// abort for want of it.
int AddModules(dl_phdr_info* object, size_t /*size*/, void* modules) try {
  for (const ElfW(Phdr) & segment : SegmentsOf(*object)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const uint64_t start = object->dlpi_addr + segment.p_vaddr;
    trace::Module module = {.start = start,
                            .end = start + segment.p_memsz,
                            .bias = object->dlpi_addr,
                            .file_offset = segment.p_offset,
                            .build_id = BuildIdOf(*object),
                            .path = object->dlpi_name};
    // The program has no name here, and a library has what dlopen was given.
    if (!module.path.starts_with('/')) {
      module.path = ReadLink(
          module.path.empty() ? kProgram : trace::MappedFile("self", module),
          module.path);
    }
    static_cast<std::vector<trace::Module>*>(modules)->push_back(
        std::move(module));
  }
  return 0;
} catch (const std::bad_alloc&) {
  return 1;
}

}  // namespace

std::vector<trace::Module> ListModules() {
  std::vector<trace::Module> modules;
  if (dl_iterate_phdr(AddModules, &modules) != 0) throw std::bad_alloc();
  return modules;
}

std::string FileOf(const trace::Module& module) {
  // The kernel adds " (deleted)" to the name of a file that was replaced.
  std::string path = ReadLink(trace::MappedFile("self", module), module.path);
  return path == ReadLink(kProgram, "") ? kProgram : path;
}

uint64_t CountUnloads() {
  uint64_t unloads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* count) {
        *static_cast<uint64_t*>(count) = object->dlpi_subs;
        return 1;
      },
      &unloads);
  return unloads;
}

}  // namespace weft::internal
