// Streams Perfetto's TrackEvent format: a Trace message, packet by packet.

#ifndef WEFT_DAEMON_EXPORT_TRACK_WRITER_H_
#define WEFT_DAEMON_EXPORT_TRACK_WRITER_H_

#include <cstdint>
#include <initializer_list>
#include <ostream>
#include <string>
#include <string_view>

#include "daemon/export/string_table.h"
#include "daemon/trace/trace.h"

namespace weft::daemon {

// Perfetto sorts events by time, and keeps the order of those that tie. So only
// the events of each track need be written in order. Texts must be UTF-8.
class TrackWriter {
 public:
  using Track = uint64_t;

  // Left out if it has neither a text nor a number.
  struct Argument {
    std::string_view name;
    std::string_view text;
    uint64_t number = 0;
  };

  struct Event {
    std::string_view name;
    std::initializer_list<Argument> arguments = {};
    uint64_t flow_out = 0;  // An arrow begins here.
    uint64_t flow_in = 0;   // The arrow of that number ends here.
  };

  TrackWriter(std::ostream& out, uint64_t pid, std::string_view process_name);
  ~TrackWriter() { Flush(); }

  // The track that the others descend from.
  static constexpr Track kProcess = 1;

  // A track's children are shown in the order in which they are added.
  Track AddTrack(Track parent, std::string_view name);

  void Begin(Track track, Nanos time, const Event& event);
  void End(Track track, Nanos time);
  void Instant(Track track, Nanos time, const Event& event);

  void Slice(Track track, Nanos begin, Nanos end, const Event& event) {
    Begin(track, begin, event);
    End(track, end);
  }

 private:
  void Add(int type, Track track, Nanos time, const Event* event);
  uint64_t Intern(StringTable& table, int field, std::string_view text);
  void Flush();

  std::ostream& out_;
  std::string buffer_;
  Track last_track_ = kProcess;
  StringTable names_;
  StringTable argument_names_;
  StringTable argument_texts_;
  std::string interned_;  // What the packet in hand is the first to use.
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_EXPORT_TRACK_WRITER_H_
