#include <cstdint>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/watch/activity.h"
#include "daemon/watch/discovery.h"
#include "daemon/watch/text.h"
#include "daemon/watch/watcher.h"
#include "gtest/gtest.h"
#include "observability/beacon.h"
#include "observability/segment.h"

namespace weft::daemon {
namespace {

TEST(ParseBeacons, TakesOnlyHeldLocksOnTheBeaconsByte) {
  const auto byte = [](int64_t fd) {
    const std::string offset = std::to_string(internal::kBeaconOffset + fd);
    return " 00:01:77 " + offset + " " + offset + "\n";
  };
  std::istringstream locks(
      "1: POSIX  ADVISORY  READ 30" + byte(4) +
      "1: -> POSIX  ADVISORY  WRITE 31" + byte(4) +
      "2: POSIX  ADVISORY  READ 20" + byte(9) + "3: POSIX  ADVISORY  READ 30" +
      byte(4) + "4: OFDLCK ADVISORY  READ -1" + byte(4) +
      "5: POSIX  ADVISORY  READ 32" + byte(-1) + "6: POSIX  ADVISORY  READ 33" +
      byte(int64_t{1} << 31) + "7: FLOCK  ADVISORY  WRITE 34 fe:00:10 0 EOF\n");
  EXPECT_EQ(ParseBeacons(locks), (std::vector<Beacon>{{20, 9}, {30, 4}}));
}

TEST(ParsePids, TakesListsAsPeopleTypeThem) {
  EXPECT_EQ(ParsePids(" 3, 1\r\n2,").value(), (std::set<pid_t>{1, 2, 3}));
  EXPECT_TRUE(ParsePids("All").value().empty());
  for (const char* bad : {"", ",", "0", "-1", "1x", "99999999999"}) {
    EXPECT_FALSE(ParsePids(bad).ok()) << bad;
  }
}

TEST(PrintableText, KeepsTextAndEscapesTheRest) {
  using std::operator""sv;
  EXPECT_EQ(PrintableText("añ日🧵\0tail"sv), "añ日🧵");
  EXPECT_EQ(PrintableText("\x1b\x7f\xc2\x9b"sv), R"(\x1b\x7f\xc2\x9b)");
  // Cut short, too long, a surrogate, and past the last code point.
  EXPECT_EQ(PrintableText("\xe6\x97"sv), R"(\xe6\x97)");
  EXPECT_EQ(PrintableText("\xc1\x81"sv), R"(\xc1\x81)");
  EXPECT_EQ(PrintableText("\xed\xa0\x80"sv), R"(\xed\xa0\x80)");
  EXPECT_EQ(PrintableText("\xf4\x90\x80\x80"sv), R"(\xf4\x90\x80\x80)");
}

TEST(ActivityMeter, NeverFallsOrLeapsOnAHalfWrittenChange) {
  constexpr int64_t kSecond = 1'000'000'000;
  const auto segment = std::make_unique<internal::Segment>();
  segment->process.procs.Set(1);
  internal::ProcCounters& proc = segment->procs[0];
  proc.activity_since.Set(kSecond);
  ActivityMeter meter;
  const auto idle_at = [&](int64_t second) {
    return meter.Read(*segment, second * kSecond)[0][0];
  };
  EXPECT_EQ(idle_at(101), 100);
  proc.activity_since.Set(102 * kSecond);  // The stretch is in neither field,
  EXPECT_EQ(idle_at(102), 100);
  proc.activity_nanos[0].Set(101 * kSecond);
  EXPECT_EQ(idle_at(103), 102);
  proc.activity_since.Set(kSecond);  // or in both.
  EXPECT_EQ(idle_at(104), 104);
  proc.activity_since.Set(102 * kSecond);
  EXPECT_EQ(idle_at(106), 105);
}

}  // namespace
}  // namespace weft::daemon
