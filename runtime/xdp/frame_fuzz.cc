// Builds a frame around the input, edits it as the input says, and parses it.
// Random bytes alone would never pass a checksum.

#include <algorithm>
#include <string_view>
#include <vector>

#include "runtime/xdp/frame.h"
#include "tests/fuzz/fuzz.h"

namespace weft::internal::xdp {
namespace {

ParsedFrame Parse(const std::vector<char>& frame) {
  const std::string_view whole(frame.data(), frame.size());
  const ParsedFrame strict = ParseFrame(whole, false);
  const ParsedFrame lenient = ParseFrame(whole, true);
  FUZZ_CHECK(strict.verdict == lenient.verdict ||
             strict.verdict == ParsedFrame::kBadChecksum);
  if (lenient.verdict == ParsedFrame::kGood) {
    const auto offset =
        static_cast<size_t>(lenient.payload.data() - whole.data());
    FUZZ_CHECK(offset == kEthernetHeader + PacketSize(lenient.from.ip, 0));
    FUZZ_CHECK(offset + lenient.payload.size() <= whole.size());
  }
  return strict;
}

void Check(std::string_view input, const Ip& from, const Ip& to) {
  std::vector<char> frame(kEthernetHeader + PacketSize(to, input.size()));
  const Hop hop = {{}, {}, from, 64, 0, 0};
  FUZZ_CHECK(BuildFrame(hop, 7, {to, 9}, input, frame.data()) == frame.size());
  const ParsedFrame parsed = Parse(frame);
  FUZZ_CHECK(parsed.verdict == ParsedFrame::kGood && parsed.payload == input &&
             parsed.from.ip == from && parsed.from.port == 7);
  if (input.empty()) return;

  const auto byte = [&](size_t i) { return static_cast<uint8_t>(input[i]); };
  const auto flip = [&] { frame.rbegin()[byte(0) % input.size()] ^= 4; };
  flip();
  FUZZ_CHECK(Parse(frame).verdict == ParsedFrame::kBadChecksum);
  flip();
  // A copy of the exact size, so that a read past its end is caught.
  const size_t kept = byte(0) % frame.size();
  FUZZ_CHECK(Parse({frame.begin(), frame.begin() + kept}).verdict ==
             ParsedFrame::kMalformed);
  for (size_t i = 0; i + 1 < std::min<size_t>(input.size(), 32); i += 2) {
    frame[byte(i) % std::min<size_t>(frame.size(), 62)] = input[i + 1];
    Parse(frame);
  }
}

}  // namespace
}  // namespace weft::internal::xdp

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace xdp = weft::internal::xdp;
  const std::string_view input(reinterpret_cast<const char*>(data),
                               std::min<size_t>(size, 2000));
  xdp::Parse({input.begin(), input.end()});
  xdp::Check(input, xdp::IpAt(AF_INET, "from"), xdp::IpAt(AF_INET, "to.."));
  xdp::Check(input, xdp::IpAt(AF_INET6, "from an address."),
             xdp::IpAt(AF_INET6, "to another one.."));
  return 0;
}
