// tests/viewer has `go tool pprof` read the profiles.

#include <sys/resource.h>
#include <zlib.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "daemon/export/cpu_table.h"
#include "daemon/export/gzip.h"
#include "daemon/export/layout.h"
#include "daemon/export/output_file.h"
#include "daemon/export/perfetto.h"
#include "daemon/export/sample.h"
#include "daemon/trace/reader.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "protozero/pbf_reader.hpp"

namespace weft::daemon {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;

Trace Sample() { return ReadTrace(SampleTrace()).value(); }

// A protobuf message of any type. Fields go by the numbers in Perfetto's
// protos.
struct Message {
  explicit Message(const std::string& bytes) {
    for (protozero::pbf_reader in(bytes); in.next();) {
      const uint32_t tag = in.tag();
      if (in.wire_type() == protozero::pbf_wire_type::length_delimited) {
        texts[tag].push_back(in.get_string());
      } else {
        numbers[tag] = in.wire_type() == protozero::pbf_wire_type::varint
                           ? in.get_uint64()
                           : in.get_fixed64();
      }
    }
  }

  std::map<uint32_t, uint64_t> numbers;
  std::map<uint32_t, std::vector<std::string>> texts;
};

// Imports a file by Perfetto's rules, and describes what it would show.
class Imported {
 public:
  explicit Imported(const Trace& trace) {
    std::ostringstream out;
    WritePerfetto(trace, out);
    Message file(out.str());
    for (const std::string& packet : file.texts[1]) Read(Message(packet));
    std::ranges::stable_sort(events_, {}, &Event::millis);
    for (const Event& event : events_) Replay(event);
    for (const auto& [track, open] : open_) EXPECT_TRUE(open.empty());
    EXPECT_TRUE(flows_.empty());
  }

  std::map<std::string, std::vector<std::string>> tracks;  // By path.
  std::vector<std::string> arrows;

 private:
  struct Event {
    double millis;
    uint64_t type, track, flow_out, flow_in;
    std::string words;
  };

  void Read(Message packet) {
    ASSERT_EQ(packet.numbers[10], 1);
    ASSERT_EQ(packet.numbers[13] == 1, paths_.empty());
    for (const std::string& data : packet.texts[12]) {
      for (const auto& [kind, entries] : Message(data).texts) {
        for (const std::string& bytes : entries) {
          Message entry(bytes);
          interned_[kind][entry.numbers.at(1)] = entry.texts[2].at(0);
        }
      }
    }
    for (const std::string& bytes : packet.texts[60]) {
      Message track(bytes);
      paths_[track.numbers.at(1)] =
          track.texts.contains(3)
              ? ""
              : paths_.at(track.numbers.at(5)) + "/" + track.texts[2].at(0);
    }
    for (const std::string& bytes : packet.texts[11]) {
      Message event(bytes);
      std::map<uint32_t, uint64_t>& n = event.numbers;
      std::string words = n.contains(10) ? interned_[2].at(n[10]) : "";
      for (const std::string& annotation : event.texts[4]) {
        std::map<uint32_t, uint64_t> fields = Message(annotation).numbers;
        absl::StrAppend(&words, " ", interned_[3].at(fields[1]), "=",
                        fields.contains(17) ? interned_[29].at(fields[17])
                                            : absl::StrCat(fields.at(3)));
      }
      ASSERT_EQ(packet.numbers[13] == 2, !words.empty());
      events_.push_back({static_cast<double>(packet.numbers.at(8)) / 1e6, n[9],
                         n[11], n[47], n[48], words});
    }
  }

  void Replay(const Event& event) {
    const std::string& path = paths_.at(event.track);
    const std::string place = absl::StrCat(path, "@", event.millis);
    if (event.flow_out != 0) flows_[event.flow_out] = place;
    if (event.flow_in != 0) {
      arrows.push_back(flows_.at(event.flow_in) + " " + place);
      flows_.erase(event.flow_in);
    }
    std::vector<Event>& open = open_[event.track];
    if (event.type == 1) {
      open.push_back(event);
    } else if (event.type == 2) {
      ASSERT_FALSE(open.empty());
      tracks[path].push_back(absl::StrCat(open.back().millis, "-", event.millis,
                                          " ", open.back().words));
      open.pop_back();
    } else {
      ASSERT_EQ(event.type, 3);
      tracks[path].push_back(absl::StrCat(event.millis, " ", event.words));
    }
  }

  std::map<uint32_t, std::map<uint64_t, std::string>> interned_;
  std::map<uint64_t, std::string> paths_;
  std::vector<Event> events_;
  std::map<uint64_t, std::vector<Event>> open_;
  std::map<uint64_t, std::string> flows_;
};

TEST(PerfettoTest, ShowsPsAndThreads) {
  Imported file(Sample());
  EXPECT_THAT(file.tracks["/Ps/P1"],
              ElementsAre("9 steal what=stole 1 fiber from P0",
                          "10-20 helper fiber=2", "50-60 helper fiber=2",
                          "60-80 blocked fiber=2 reason=weft::Blocking",
                          "80-85 helper fiber=2"));
  EXPECT_THAT(file.tracks["/Ps/P1 thread"],
              Contains("0-10 spinning thread=101"));
  EXPECT_THAT(file.tracks["/Threads/Thread 100"],
              ElementsAre("0-40 boss fiber=1",
                          "91-95 <!--</script>\\xff\\x0a\u00e9 fiber=3"));
  EXPECT_THAT(file.tracks["/Threads/Thread 100 off CPU"],
              ElementsAre("20-25 kept off its CPU by backup (PID 999)"));
  EXPECT_THAT(file.tracks["/Dropped events"],
              ElementsAre("41-90 dropped events=77 of=P0"));
  EXPECT_THAT(file.arrows,
              IsSupersetOf({"/Ps/P0@0 /Ps/P0@0", "/Ps/P0@5 /Ps/P1@10",
                            "/Ps/P0@30 /Ps/P1@50"}));
}

TEST(PerfettoTest, ShowsFibersAndTheirAnnotations) {
  Imported file(Sample());
  const std::string fibers = "/Fibers, by spawn site/";
  EXPECT_THAT(
      file.tracks[fibers + "main.cc:42/Fiber 2"],
      IsSupersetOf(
          {"5-10 runnable reason=created by=1", "10-20 running",
           "20-30 chan receive stack=Take (queue.cc:21)\nWork (work.cc:7)",
           "5-85 helper fiber=2 parent=1 task=checkout"}));
  EXPECT_THAT(file.tracks[fibers + "main.cc:4/Fiber 1"],
              Contains(HasSubstr("15 cart message=<img src=x")));
  EXPECT_THAT(file.tracks[fibers + "main.cc:4/Fiber 1 regions"],
              ElementsAre("12-28 inner fiber=1 task=checkout",
                          "10-35 outer fiber=1 task=checkout"));
  EXPECT_THAT(file.tracks["/Tasks"], ElementsAre("2-38 checkout fiber=1"));
}

TEST(PerfettoTest, ExportsAFileThatIsCutAnywhere) {
  const std::string whole = SampleTrace();
  size_t read = 0;
  for (size_t size = 0; size < whole.size(); ++size) {
    const absl::StatusOr<Trace> trace = ReadTrace(whole.substr(0, size));
    if (!trace.ok()) continue;
    ++read;
    EXPECT_EQ(Imported(*trace).tracks["/The file is not whole"].size(), 1);
  }
  EXPECT_GT(read, whole.size() / 2);
}

TEST(LayoutTest, UsesTheFewestLanesInWhichNothingOverlaps) {
  std::mt19937 random(1);
  std::vector<Interval> intervals(500);
  std::vector<size_t> at_once(1100);
  for (auto& [begin, end] : intervals) {
    begin = random() % 1000;
    end = begin + 1 + random() % 50;
    for (Nanos time = begin; time < end; ++time) ++at_once[time];
  }
  const Rows lanes = InLanes(intervals);
  EXPECT_EQ(lanes.size(), std::ranges::max(at_once));
  EXPECT_EQ(lanes.items.size(), intervals.size());
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    for (Nanos free = 0; const uint32_t i : lanes[lane]) {
      EXPECT_GE(intervals[i].first, free);
      free = intervals[i].second;
    }
  }
}

TEST(CpuTableTest, GroupsByNameAndSite) {
  Trace trace = Sample();
  trace.fibers.push_back(trace.fibers[trace.samples[1].fiber]);
  trace.samples.push_back(
      {0, 10'000'000, static_cast<uint32_t>(trace.fibers.size() - 1), 0});
  EXPECT_EQ(CpuTable(trace),
            "    CPU ms  SHARE  FIBERS  SPAWNED AT  NAME\n"
            "      13.0  65.0%       2  main.cc:42  helper\n"
            "       6.0  30.0%       1  main.cc:4   boss\n"
            "       1.0   5.0%       0  -           (the scheduler)\n");
  EXPECT_THAT(CpuTable(trace, 1),
              HasSubstr("7.0  35.0%       1  -           (2 more)\n"));
  trace.samples.clear();
  EXPECT_EQ(CpuTable(trace), "No CPU samples were taken.\n");
}

class FileTest : public testing::Test {
 protected:
  FileTest() { fs::create_directory(directory_); }
  ~FileTest() override { fs::remove_all(directory_); }

  static absl::Status Write(const fs::path& path, const std::string& bytes) {
    return WriteOutputFile(path, [&](std::ostream& out) { out << bytes; });
  }

  std::string Contents() const {
    return (std::ostringstream() << std::ifstream(file_).rdbuf()).str();
  }

  const fs::path directory_ = fs::path(testing::TempDir()) / "export";
  const fs::path file_ = directory_ / "file";
};

TEST_F(FileTest, GzipKeepsWhatDoesNotCompress) {
  std::string bytes(300'000, 0);
  std::ranges::generate(bytes, std::mt19937(1));
  ASSERT_TRUE(Write(file_, Gzip(bytes)).ok());
  gzFile in = gzopen(file_.c_str(), "rb");
  std::string read(bytes.size() + 1, 0);
  read.resize(gzread(in, read.data(), read.size()));
  EXPECT_FALSE(gzdirect(in));
  EXPECT_EQ(gzclose(in), Z_OK);
  EXPECT_TRUE(read == bytes);
}

TEST_F(FileTest, ReplacesALinksTargetAndKeepsItsPermissions) {
  ASSERT_TRUE(Write(file_, "old").ok());
  const fs::perms mode = fs::perms::owner_all | fs::perms::group_read;
  fs::permissions(file_, mode);
  fs::create_symlink("file", directory_ / "link");
  ASSERT_TRUE(Write(directory_ / "link", "new").ok());
  EXPECT_EQ(Contents(), "new");
  EXPECT_EQ(fs::status(file_).permissions(), mode);
}

TEST_F(FileTest, AFailedWriteLeavesOnlyTheOldFile) {
  ASSERT_TRUE(Write(file_, "old").ok());
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{1000, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const absl::Status status = Write(file_, std::string(100'000, 'x'));
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(status.ToString(), HasSubstr("/file: File too large"));
  EXPECT_EQ(Contents(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(directory_), {}), 1);
}

TEST_F(FileTest, ErrorsNameTheCause) {
  EXPECT_THAT(Write("/dev/full", "x").ToString(), HasSubstr("No space left"));
  EXPECT_THAT(Write(directory_, "x").ToString(), HasSubstr("Is a directory"));
  EXPECT_THAT(Write(file_ / "x", "x").ToString(), HasSubstr("No such file"));
}

}  // namespace
}  // namespace weft::daemon
