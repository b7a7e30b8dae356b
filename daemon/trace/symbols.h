// Names the addresses of a process from its ELF files. It reads only regular
// files on this machine, and only those of the very build that was running.

#ifndef WEFT_DAEMON_TRACE_SYMBOLS_H_
#define WEFT_DAEMON_TRACE_SYMBOLS_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "daemon/trace/trace.h"
#include "observability/trace/chunks.h"

namespace weft::daemon {

class Symbolizer {
 public:
  // For a running process, which may be in a container and whose files may have
  // been replaced. With 0, for whatever is at the modules' paths here.
  explicit Symbolizer(pid_t pid = 0);
  Symbolizer(Symbolizer&&) noexcept;
  ~Symbolizer();

  // Opens its file now, so that the process may exit before Lookup.
  void AddModule(const internal::trace::Module& module);

  // With no frames if nothing is known of the address.
  internal::trace::Symbol Lookup(uint64_t address);

 private:
  class Files;

  struct Mapping {
    uint64_t start;
    uint64_t bias;
    Files* files;
  };

  pid_t pid_;
  std::map<std::string, std::unique_ptr<Files>> files_;  // By build id or path.
  std::map<uint64_t, Mapping> mappings_;                 // By their ends.
};

// Gives files, lines and inlined frames to the locations that lack them, where
// the same build is on this machine, and shortens all functions' names.
void ImproveLocations(Trace& trace);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_SYMBOLS_H_
