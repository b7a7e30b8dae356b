#ifndef WEFT_DAEMON_TRACE_DEBUG_INFO_H_
#define WEFT_DAEMON_TRACE_DEBUG_INFO_H_

#include <elfutils/libdw.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "observability/trace/chunks.h"

namespace weft::daemon {

// The short form of a name from a symbol table.
std::string Demangle(const char* name);

// Finds addresses in DWARF. It keeps its own index, as libdw's needs a section
// that Clang omits, and misses the lambdas that GCC nests in other functions.
class DebugInfo {
 public:
  // `dwarf` must outlive it.
  explicit DebugInfo(Dwarf* dwarf);

  // Innermost first. Empty if the address is not described.
  std::vector<internal::trace::Frame> Frames(uint64_t address);

 private:
  struct Range {
    uint64_t begin;
    Dwarf_Die die;
  };
  using Ranges = std::map<uint64_t, Range>;  // By their ends.

  static void AddRanges(Dwarf_Die die, Ranges& ranges);
  static Dwarf_Die* Find(Ranges& ranges, uint64_t address);

  void AddFunctions(Dwarf_Die parent, const std::string& scope, int depth);
  std::string Name(Dwarf_Die die) const;

  Ranges units_;
  std::set<const void*> units_read_;
  Ranges functions_;
  // The namespaces and classes around functions that have no mangled name.
  std::map<const void*, std::string> scopes_;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_DEBUG_INFO_H_
