#include "daemon/export/pprof.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "daemon/export/gzip.h"
#include "daemon/export/labels.h"
#include "daemon/export/stacks.h"
#include "daemon/export/string_table.h"
#include "daemon/trace/task_finder.h"
#include "daemon/trace/words.h"
#include "daemon/watch/text.h"
#include "protozero/pbf_writer.hpp"

namespace weft::daemon {
namespace {

using protozero::pbf_writer;

// The fields of pprof's profile.proto.
namespace profile {
enum {
  kSampleType = 1,
  kSample,
  kMapping,
  kLocation,
  kFunction,
  kStringTable,
  kTimeNanos = 9,
  kDurationNanos,
  kPeriodType,
  kPeriod,
  kComment,
};
}
namespace value_type {
enum { kType = 1, kUnit };
}
namespace sample {
enum { kLocationId = 1, kValue, kLabel };
}
namespace label {
enum { kKey = 1, kStr, kNum };
}
namespace mapping {
enum {
  kId = 1,
  kMemoryStart,
  kMemoryLimit,
  kFileOffset,
  kFilename,
  kBuildId,
  kHasFunctions,
  kHasFilenames,
  kHasLineNumbers,
  kHasInlineFrames,
};
}
namespace location {
enum { kId = 1, kMappingId, kAddress, kLine };
}
namespace line {
enum { kFunctionId = 1, kLine };
}
namespace function {
enum { kId = 1, kName, kFilename = 4 };
}

// Adds a message whose fields are all unsigned numbers.
void AddMessage(pbf_writer& parent, int field,
                std::initializer_list<std::pair<int, uint64_t>> numbers) {
  pbf_writer message(parent, field);
  for (const auto& [tag, number] : numbers) message.add_uint64(tag, number);
}

// By ProfileKind.
constexpr std::array kUses = {Use::kRunnable, Use::kNetwork, Use::kSync,
                              Use::kCall};

class ProfileWriter {
 public:
  ProfileWriter(const Trace& trace, ProfileKind kind)
      : trace_(trace),
        kind_(kind),
        tasks_(trace),
        stack_ids_(trace.stacks.size()),
        site_labels_(trace.sites.size()) {
    for (uint32_t site = 1; site < trace.sites.size(); ++site) {
      site_labels_[site] = strings_.Add(SiteWords(trace, site));
    }
  }

  void Count(uint32_t fiber, uint32_t stack, std::string_view reason,
             Nanos time, Nanos amount) {
    const uint32_t task = trace_.tasks[tasks_.At(fiber, time)].name;
    const Key key(fiber, stack, strings_.Add(reason), task);
    const auto [index, added] = indexes_.try_emplace(key, totals_.size());
    if (added) totals_.push_back({.key = key});
    totals_[index->second].count += 1;
    totals_[index->second].nanos += amount;
  }

  std::string Finish(std::string_view counted, std::string_view timed) && {
    AddValueType(profile::kSampleType, counted, "count");
    AddValueType(profile::kSampleType, timed, "nanoseconds");
    AddValueType(profile::kPeriodType, counted, "count");
    out_.add_int64(profile::kPeriod, 1);
    out_.add_uint64(profile::kTimeNanos, trace_.process.start_unix_nanos);
    out_.add_int64(profile::kDurationNanos, trace_.duration);
    if (trace_.dropped > 0) {
      AddComment(absl::StrCat(trace_.dropped, " events were dropped"));
    }
    if (!trace_.damage.empty()) AddComment(trace_.damage);
    AddMappings();
    for (const Total& total : totals_) AddSample(total);
    for (const std::string& text : strings_.strings()) {
      out_.add_string(profile::kStringTable, text);
    }
    return std::move(bytes_);
  }

 private:
  // The fiber, its stack, the reason in `strings_`, and the task's name.
  using Key = std::tuple<uint32_t, uint32_t, uint32_t, uint32_t>;

  struct Total {
    Key key;
    uint64_t count = 0;
    uint64_t nanos = 0;
  };

  uint32_t Text(std::string_view bytes) {
    return strings_.Add(PrintableText(bytes));
  }

  void AddValueType(int field, std::string_view type, std::string_view unit) {
    AddMessage(
        out_, field,
        {{value_type::kType, Text(type)}, {value_type::kUnit, Text(unit)}});
  }

  void AddComment(std::string_view comment) {
    out_.add_int64(profile::kComment, Text(comment));
  }

  // Each says that it is fully named, or pprof would look for its file.
  void AddMappings() {
    uint64_t id = 0;
    for (const internal::trace::Module& module : trace_.modules) {
      AddMessage(out_, profile::kMapping,
                 {{mapping::kId, ++id},
                  {mapping::kMemoryStart, module.start},
                  {mapping::kMemoryLimit, module.end},
                  {mapping::kFileOffset, module.file_offset},
                  {mapping::kFilename, Text(module.path)},
                  {mapping::kBuildId, Text(module.build_id)},
                  {mapping::kHasFunctions, 1},
                  {mapping::kHasFilenames, 1},
                  {mapping::kHasLineNumbers, 1},
                  {mapping::kHasInlineFrames, 1}});
    }
  }

  // It gets no system name, so that pprof does not try to demangle it again.
  uint64_t FunctionId(const internal::trace::Frame& frame) {
    const uint32_t name = Text(frame.function);
    const uint32_t file = Text(frame.file);
    const auto [known, added] =
        function_ids_.try_emplace({name, file}, function_ids_.size() + 1);
    if (added) {
      AddMessage(out_, profile::kFunction,
                 {{function::kId, known->second},
                  {function::kName, name},
                  {function::kFilename, file}});
    }
    return known->second;
  }

  uint64_t AddLocation(const Trace::Location& place) {
    std::vector<uint64_t> functions;
    functions.reserve(place.frames.size());
    for (const auto& frame : place.frames) {
      functions.push_back(FunctionId(frame));
    }
    pbf_writer message(out_, profile::kLocation);
    message.add_uint64(location::kId, ++locations_);
    message.add_uint64(location::kMappingId, place.module + 1);
    message.add_uint64(location::kAddress, place.address);
    for (size_t i = 0; i < functions.size(); ++i) {
      AddMessage(message, location::kLine,
                 {{line::kFunctionId, functions[i]},
                  {line::kLine, place.frames[i].line}});
    }
    return locations_;
  }

  // Stands in for the stack of a fiber that has none yet, or whose stack was
  // not recorded, so that its time is still put down to a place in the code.
  uint64_t StandIn(uint32_t fiber) {
    const int64_t site = fiber == 0 ? -1 : int64_t{trace_.fibers[fiber].site};
    uint64_t& id = stand_ins_[site];
    if (id != 0) return id;
    if (site <= 0) {
      const char* name = site < 0 ? "[scheduler]" : "[unknown fiber]";
      return id = AddLocation({.frames = {{name, "", 0}}});
    }
    const Trace::Site& place = trace_.sites[site];
    const std::string name =
        absl::StrCat("[spawned at ", SiteWords(trace_, site), "]");
    return id = AddLocation({.frames = {{name, place.file, place.line}}});
  }

  std::vector<uint64_t> AddStack(uint32_t stack) {
    std::vector<StackEntry> entries;
    if (kind_ != ProfileKind::kCpu) {
      entries = WaitStack(trace_, stack);
    } else {
      for (const uint32_t place : trace_.stacks[stack])
        entries.push_back({place});
    }
    std::vector<uint64_t> ids;
    for (const StackEntry entry : entries) {
      uint64_t& id = location_ids_[entry];
      if (id == 0) {
        const Trace::Location& place = trace_.locations[entry.location];
        id = AddLocation(
            {place.address, place.module, NamedFrames(trace_, entry)});
      }
      ids.push_back(id);
    }
    return ids;
  }

  void AddSample(const Total& total) {
    const auto [fiber, stack, reason, task] = total.key;
    if (stack_ids_[stack].empty()) stack_ids_[stack] = AddStack(stack);
    std::vector<uint64_t> ids = stack_ids_[stack];
    if (ids.empty()) ids.push_back(StandIn(fiber));

    pbf_writer message(out_, profile::kSample);
    message.add_packed_uint64(sample::kLocationId, ids.begin(), ids.end());
    const std::array values = {total.count, total.nanos};
    message.add_packed_uint64(sample::kValue, values.begin(), values.end());
    const auto add_label = [&](std::string_view key, int kind, uint64_t value) {
      if (value == 0) return;
      AddMessage(message, sample::kLabel,
                 {{label::kKey, strings_.Add(key)}, {kind, value}});
    };
    const Trace::Fiber& who = trace_.fibers[fiber];
    add_label("fiber", label::kStr, Text(trace_.texts[who.name]));
    add_label("fiber_id", label::kNum, who.id);
    add_label("site", label::kStr, site_labels_[who.site]);
    add_label("task", label::kStr, Text(trace_.texts[task]));
    add_label("reason", label::kStr, reason);
  }

  const Trace& trace_;
  const ProfileKind kind_;
  const TaskFinder tasks_;
  absl::flat_hash_map<Key, size_t> indexes_;  // Into `totals_`.
  std::vector<Total> totals_;

  std::string bytes_;
  pbf_writer out_{bytes_};
  StringTable strings_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint64_t> function_ids_;
  uint64_t locations_ = 0;
  std::map<StackEntry, uint64_t> location_ids_;
  std::vector<std::vector<uint64_t>> stack_ids_;
  std::vector<uint32_t> site_labels_;
  absl::flat_hash_map<int64_t, uint64_t> stand_ins_;
};

}  // namespace

std::string GzippedProfile(const Trace& trace, ProfileKind kind) {
  ProfileWriter writer(trace, kind);
  if (kind == ProfileKind::kCpu) {
    for (const Trace::Sample& each : trace.samples) {
      writer.Count(each.fiber, each.stack, "", each.time, each.cpu);
    }
    return Gzip(std::move(writer).Finish("samples", "cpu"));
  }
  for (const Trace::Span& span : trace.spans) {
    // Only the part of a wait that is within the trace counts.
    const Nanos begin = std::max<Nanos>(span.begin, 0);
    if (UseOf(span) != kUses[static_cast<size_t>(kind)]) continue;
    writer.Count(span.fiber, span.stack, ReasonWords(trace, span), begin,
                 span.end - begin);
  }
  return Gzip(std::move(writer).Finish("waits", "delay"));
}

}  // namespace weft::daemon
