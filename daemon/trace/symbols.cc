#include "daemon/trace/symbols.h"

#include <elfutils/libdwelf.h>

#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "daemon/trace/debug_info.h"
#include "daemon/trace/elf_file.h"
#include "daemon/trace/names.h"
#include "observability/trace/mapped_file.h"

namespace weft::daemon {
namespace {

using internal::trace::Frame;
using internal::trace::Module;
using internal::trace::Symbol;

using OwnedDwarf = std::unique_ptr<Dwarf, decltype(&dwarf_end)>;

std::string RootOf(pid_t pid) {
  return pid == 0 ? "" : absl::StrCat("/proc/", pid, "/root");
}

std::unique_ptr<ElfFile> OpenBuild(const std::string& root,
                                   const std::string& path,
                                   const std::string& build_id) {
  std::unique_ptr<ElfFile> file = ElfFile::Open(root, path);
  return file != nullptr && file->BuildId() == build_id ? std::move(file)
                                                        : nullptr;
}

std::unique_ptr<ElfFile> OpenCode(pid_t pid, const Module& module) {
  const std::string& id = module.build_id;
  // Nothing would tell another build from this one.
  if (pid == 0 && id.empty()) return nullptr;
  std::unique_ptr<ElfFile> file = OpenBuild(RootOf(pid), module.path, id);
  if (file != nullptr || pid == 0) return file;
  file =
      OpenBuild("", internal::trace::MappedFile(absl::StrCat(pid), module), id);
  if (file != nullptr || id.empty()) return file;
  return OpenBuild("", absl::StrCat("/proc/", pid, "/exe"), id);
}

// Where distributions install debugging information.
std::unique_ptr<ElfFile> OpenDebug(pid_t pid, const std::string& id) {
  if (id.size() < 3) return nullptr;
  const std::string path =
      absl::StrCat("/usr/lib/debug/.build-id/", id.substr(0, 2), "/",
                   id.substr(2), ".debug");
  std::unique_ptr<ElfFile> file = OpenBuild(RootOf(pid), path, id);
  return file != nullptr || pid == 0 ? std::move(file)
                                     : OpenBuild("", path, id);
}

OwnedDwarf ReadDwarf(const ElfFile* file) {
  return {file != nullptr ? dwarf_begin_elf(file->elf(), DWARF_C_READ, nullptr)
                          : nullptr,
          dwarf_end};
}

}  // namespace

// What describes one module. Any of it may be missing.
class Symbolizer::Files {
 public:
  Files(pid_t pid, const Module& module)
      : pid_(pid),
        code_(OpenCode(pid, module)),
        debug_(OpenDebug(pid, module.build_id)) {}

  std::vector<Frame> Frames(uint64_t address) {
    if (!std::exchange(has_read_dwarf_, true)) ReadDebugInfo();
    std::vector<Frame> frames;
    if (info_) frames = info_->Frames(address);
    // The symbol table has the whole name where DWARF may have only its end.
    for (ElfFile* file : {code_.get(), debug_.get()}) {
      if (const char* name = file ? file->Function(address) : nullptr) {
        if (frames.empty()) frames.emplace_back();
        frames.back().function = Demangle(name);
        break;
      }
    }
    if (frames.size() == 1 && frames[0].function.empty()) frames.clear();
    return frames;
  }

 private:
  void ReadDebugInfo() {
    dwarf_ = ReadDwarf(debug_ != nullptr ? debug_.get() : code_.get());
    if (dwarf_ == nullptr) return;
    // Left to itself, libdw would open whatever this link names.
    const char* path = nullptr;
    const void* id = nullptr;
    if (const ssize_t size =
            dwelf_dwarf_gnu_debugaltlink(dwarf_.get(), &path, &id)) {
      if (size < 0) return;
      shared_ = OpenBuild(RootOf(pid_), path,
                          absl::BytesToHexString({static_cast<const char*>(id),
                                                  static_cast<size_t>(size)}));
      shared_dwarf_ = ReadDwarf(shared_.get());
      if (shared_dwarf_ == nullptr) return;
      dwarf_setalt(dwarf_.get(), shared_dwarf_.get());
    }
    info_.emplace(dwarf_.get());
  }

  pid_t pid_;
  std::unique_ptr<ElfFile> code_;
  std::unique_ptr<ElfFile> debug_;
  std::unique_ptr<ElfFile> shared_;  // What dwz has moved out of `debug_`.
  bool has_read_dwarf_ = false;
  OwnedDwarf shared_dwarf_{nullptr, dwarf_end};
  OwnedDwarf dwarf_{nullptr, dwarf_end};
  std::optional<DebugInfo> info_;
};

Symbolizer::Symbolizer(pid_t pid) : pid_(pid) {}
Symbolizer::Symbolizer(Symbolizer&&) noexcept = default;
Symbolizer::~Symbolizer() = default;

void Symbolizer::AddModule(const Module& module) {
  std::unique_ptr<Files>& files =
      files_[module.build_id.empty() ? module.path : module.build_id];
  if (files == nullptr) files = std::make_unique<Files>(pid_, module);
  mappings_[module.end] = {module.start, module.bias, files.get()};
}

Symbol Symbolizer::Lookup(uint64_t address) {
  const auto entry = mappings_.upper_bound(address);
  if (entry == mappings_.end() || entry->second.start > address) {
    return {address, {}};
  }
  return {address, entry->second.files->Frames(address - entry->second.bias)};
}

void ImproveLocations(Trace& trace) {
  Symbolizer symbolizer;
  std::set<int32_t> added;
  for (Trace::Location& location : trace.locations) {
    std::vector<Frame>& frames = location.frames;
    if (!frames.empty() && !frames[0].file.empty()) continue;
    for (Frame& frame : frames) frame.function = ShortName(frame.function);
    if (location.module < 0) continue;
    if (added.insert(location.module).second) {
      symbolizer.AddModule(trace.modules[location.module]);
    }
    Symbol symbol = symbolizer.Lookup(location.address);
    if (!symbol.frames.empty()) frames = std::move(symbol.frames);
  }
}

}  // namespace weft::daemon
