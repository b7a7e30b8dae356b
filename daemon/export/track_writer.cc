#include "daemon/export/track_writer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <string_view>

#include "protozero/pbf_writer.hpp"

namespace weft::daemon {
namespace {

using protozero::pbf_writer;

// The fields of the messages in Perfetto's protos/perfetto/trace.
constexpr int kPacket = 1;
namespace packet {
enum {
  kTimestamp = 8,
  kSequenceId = 10,
  kTrackEvent,
  kInternedData,
  kSequenceFlags,
  kTrackDescriptor = 60,
};
enum SequenceFlags { kStateCleared = 1, kNeedsState };
}  // namespace packet
namespace descriptor {
enum {
  kUuid = 1,
  kName,
  kProcess,
  kParentUuid = 5,
  kChildOrdering = 11,
  kSiblingOrderRank,
};
enum ChildOrdering { kExplicit = 3 };
}  // namespace descriptor
namespace process {
enum { kPid = 1, kName = 6 };
}
namespace track_event {
enum {
  kAnnotations = 4,
  kType = 9,
  kNameIid,
  kTrackUuid,
  kFlowIds = 47,
  kTerminatingFlowIds,
};
enum Type { kSliceBegin = 1, kSliceEnd, kInstant };
}  // namespace track_event
namespace annotation {
enum { kNameIid = 1, kUintValue = 3, kStringValueIid = 17 };
}
namespace interned {
enum { kEventNames = 2, kAnnotationNames, kAnnotationStringValues = 29 };
enum Entry { kIid = 1, kText };
}  // namespace interned

constexpr uint32_t kSequence = 1;
constexpr size_t kBufferSize = size_t{1} << 16;

}  // namespace

TrackWriter::TrackWriter(std::ostream& out, uint64_t pid,
                         std::string_view process_name)
    : out_(out) {
  pbf_writer file(buffer_);
  pbf_writer first(file, kPacket);
  first.add_uint32(packet::kSequenceId, kSequence);
  first.add_uint32(packet::kSequenceFlags, packet::kStateCleared);
  pbf_writer track(first, packet::kTrackDescriptor);
  track.add_uint64(descriptor::kUuid, kProcess);
  pbf_writer owner(track, descriptor::kProcess);
  owner.add_int32(process::kPid, static_cast<int32_t>(pid));
  owner.add_string(process::kName, process_name.data(), process_name.size());
}

TrackWriter::Track TrackWriter::AddTrack(Track parent, std::string_view name) {
  if (buffer_.size() >= kBufferSize) Flush();
  pbf_writer file(buffer_);
  pbf_writer message(file, kPacket);
  message.add_uint32(packet::kSequenceId, kSequence);
  pbf_writer track(message, packet::kTrackDescriptor);
  track.add_uint64(descriptor::kUuid, ++last_track_);
  track.add_string(descriptor::kName, name.data(), name.size());
  track.add_uint64(descriptor::kParentUuid, parent);
  track.add_enum(descriptor::kChildOrdering, descriptor::kExplicit);
  track.add_int32(descriptor::kSiblingOrderRank,
                  static_cast<int32_t>(last_track_));
  return last_track_;
}

void TrackWriter::Begin(Track track, Nanos time, const Event& event) {
  Add(track_event::kSliceBegin, track, time, &event);
}

void TrackWriter::End(Track track, Nanos time) {
  Add(track_event::kSliceEnd, track, time, nullptr);
}

void TrackWriter::Instant(Track track, Nanos time, const Event& event) {
  Add(track_event::kInstant, track, time, &event);
}

void TrackWriter::Add(int type, Track track, Nanos time, const Event* event) {
  if (buffer_.size() >= kBufferSize) Flush();
  pbf_writer file(buffer_);
  pbf_writer message(file, kPacket);
  message.add_uint64(packet::kTimestamp, std::max<Nanos>(time, 0));
  message.add_uint32(packet::kSequenceId, kSequence);
  {
    pbf_writer body(message, packet::kTrackEvent);
    body.add_enum(track_event::kType, type);
    body.add_uint64(track_event::kTrackUuid, track);
    if (event == nullptr) return;
    // An id of 0, which is that of "", is not valid.
    body.add_uint64(track_event::kNameIid,
                    Intern(names_, interned::kEventNames,
                           event->name.empty() ? "unnamed" : event->name));
    if (event->flow_out != 0) {
      body.add_fixed64(track_event::kFlowIds, event->flow_out);
    }
    if (event->flow_in != 0) {
      body.add_fixed64(track_event::kTerminatingFlowIds, event->flow_in);
    }
    for (const auto& [name, text, number] : event->arguments) {
      if (text.empty() && number == 0) continue;
      pbf_writer argument(body, track_event::kAnnotations);
      argument.add_uint64(
          annotation::kNameIid,
          Intern(argument_names_, interned::kAnnotationNames, name));
      if (text.empty()) {
        argument.add_uint64(annotation::kUintValue, number);
      } else {
        argument.add_uint64(
            annotation::kStringValueIid,
            Intern(argument_texts_, interned::kAnnotationStringValues, text));
      }
    }
  }
  message.add_uint32(packet::kSequenceFlags, packet::kNeedsState);
  if (!interned_.empty()) message.add_message(packet::kInternedData, interned_);
  interned_.clear();
}

uint64_t TrackWriter::Intern(StringTable& table, int field,
                             std::string_view text) {
  const size_t known = table.strings().size();
  const uint32_t id = table.Add(text);
  if (id == known) {
    pbf_writer data(interned_);
    pbf_writer entry(data, field);
    entry.add_uint64(interned::kIid, id);
    entry.add_string(interned::kText, text.data(), text.size());
  }
  return id;
}

void TrackWriter::Flush() {
  out_ << buffer_;
  buffer_.clear();
}

}  // namespace weft::daemon
