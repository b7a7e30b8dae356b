#include "daemon/trace/debug_info.h"

#include <dwarf.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "daemon/trace/names.h"
#include "observability/trace/elf_functions.h"

namespace weft::daemon {
namespace {

using internal::trace::Frame;

// Of entries within entries, and of references from one to the next.
constexpr int kMaxDepth = 128;

template <typename F>
void ForEachChild(Dwarf_Die parent, F visit) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0;
       end = dwarf_siblingof(&child, &child)) {
    visit(child);
  }
}

const char* MangledName(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(
      dwarf_attr_integrate(&die, DW_AT_linkage_name, &attribute));
}

Dwarf_Word Number(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
  return number;
}

// Bazel compiles in /proc/self/cwd.
std::string FileName(const char* path) {
  absl::string_view name = path != nullptr ? path : "";
  absl::ConsumePrefix(&name, "/proc/self/cwd/");
  absl::ConsumePrefix(&name, "./");
  return std::string(name);
}

// Adds the calls that were inlined in `scope` at the address, outermost first.
void AddInlined(Dwarf_Die scope, uint64_t address,
                std::vector<Dwarf_Die>& calls, int depth) {
  if (depth > kMaxDepth) return;
  bool found = false;
  ForEachChild(scope, [&](Dwarf_Die child) {
    if (found || dwarf_haspc(&child, address) <= 0) return;
    found = true;
    if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) calls.push_back(child);
    AddInlined(child, address, calls, depth + 1);
  });
}

// The file and line alone.
Frame Position(Dwarf_Die unit, uint64_t address) {
  Dwarf_Line* line = dwarf_getsrc_die(&unit, address);
  int number = 0;
  if (dwarf_lineno(line, &number) != 0) return {};
  return {"", FileName(dwarf_linesrc(line, nullptr, nullptr)),
          static_cast<uint64_t>(std::max(number, 0))};
}

// Where a function is declared, or else the line of its first instruction that
// has one. Clang gives none to what it adds, such as a sanitizer's checks.
uint64_t FirstLine(Dwarf_Die unit, Dwarf_Die function) {
  if (int line = 0; dwarf_decl_line(&function, &line) == 0) return line;
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  int tries = 1024;
  for (ptrdiff_t next = 0;
       (next = dwarf_ranges(&function, next, &base, &begin, &end)) > 0;) {
    for (Dwarf_Addr at = begin; at < end && tries > 0; ++at, --tries) {
      std::vector<Dwarf_Die> calls;
      AddInlined(function, at, calls, 0);
      const uint64_t line = calls.empty() ? Position(unit, at).line
                                          : Number(calls[0], DW_AT_call_line);
      if (line != 0) return line;
    }
  }
  return 0;
}

}  // namespace

std::string Demangle(const char* name) {
  return ShortName(internal::trace::DemangleWhole(name));
}

DebugInfo::DebugInfo(Dwarf* dwarf) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) ==
         0) {
    AddRanges(die, units_);
  }
}

void DebugInfo::AddRanges(Dwarf_Die die, Ranges& ranges) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0;
       (next = dwarf_ranges(&die, next, &base, &begin, &end)) > 0;) {
    // The linker leaves code that it has dropped at 0.
    if (begin != 0 && begin < end) ranges.try_emplace(end, Range{begin, die});
  }
}

Dwarf_Die* DebugInfo::Find(Ranges& ranges, uint64_t address) {
  const auto range = ranges.upper_bound(address);
  return range != ranges.end() && range->second.begin <= address
             ? &range->second.die
             : nullptr;
}

void DebugInfo::AddFunctions(Dwarf_Die parent, const std::string& scope,
                             int depth) {
  if (depth > kMaxDepth) return;
  ForEachChild(parent, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) {
      AddRanges(child, functions_);
      if (!scope.empty() && MangledName(child) == nullptr) {
        scopes_[child.addr] = scope;
      }
    }
    if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block) {
      AddFunctions(child, "", depth + 1);
    } else if (tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
               tag == DW_TAG_structure_type) {
      const char* name = dwarf_diename(&child);
      AddFunctions(child,
                   name == nullptr || *name == '<'
                       ? scope
                       : absl::StrCat(scope, ShortName(name), "::"),
                   depth + 1);
    }
  });
}

std::string DebugInfo::Name(Dwarf_Die die) const {
  if (const char* mangled = MangledName(die)) return Demangle(mangled);
  const char* name = dwarf_diename(&die);
  if (name == nullptr) return "";
  for (int depth = 0; depth < kMaxDepth; ++depth) {
    if (const auto scope = scopes_.find(die.addr); scope != scopes_.end()) {
      return scope->second + ShortName(name);
    }
    Dwarf_Attribute link;
    if ((dwarf_attr(&die, DW_AT_abstract_origin, &link) == nullptr &&
         dwarf_attr(&die, DW_AT_specification, &link) == nullptr) ||
        dwarf_formref_die(&link, &die) == nullptr) {
      break;
    }
  }
  return ShortName(name);
}

std::vector<Frame> DebugInfo::Frames(uint64_t address) {
  Dwarf_Die* unit = Find(units_, address);
  if (unit == nullptr) return {};
  if (units_read_.insert(unit->addr).second) AddFunctions(*unit, "", 0);
  Frame frame = Position(*unit, address);
  Dwarf_Die* function = Find(functions_, address);
  if (function == nullptr) return {frame};

  std::vector<Dwarf_Die> calls = {*function};
  AddInlined(*function, address, calls, 0);
  Dwarf_Die owner;
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(dwarf_diecu(function, &owner, nullptr, nullptr), &files,
                    nullptr);
  std::vector<Frame> frames;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    frame.function = Name(*call);
    if (frame.function == "operator()") {
      // DWARF gives no more of a name to a lambda that is local to its file.
      frame.function = absl::StrCat(
          "{lambda at ", frame.file.substr(frame.file.rfind('/') + 1), ":",
          FirstLine(*unit, *call), "}");
    }
    frames.push_back(std::move(frame));
    frame = {"",
             FileName(dwarf_filesrc(files, Number(*call, DW_AT_call_file),
                                    nullptr, nullptr)),
             Number(*call, DW_AT_call_line)};
  }
  return frames;
}

}  // namespace weft::daemon
