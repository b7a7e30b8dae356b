#include <random>

#include "runtime/io/testing.h"

namespace weft {
namespace {

std::string Reprint(std::string_view text) {
  const absl::StatusOr<Address> address = Address::Parse(text);
  return address.ok() ? address->ToString()
                      : std::string(address.status().message());
}

TEST(AddressTest, ReadsWhatPeopleType) {
  for (const auto& [text, printed] : std::map<std::string, std::string>{
           {" 127.0.0.1:80\r\n", "127.0.0.1:80"},
           {"LocalHost:65535", "127.0.0.1:65535"},
           {":0", "0.0.0.0:0"},
           {"[0:0::1]:443", "[::1]:443"},
           {"[::ffff:127.0.0.9]:1", "127.0.0.9:1"},
           {"[fe80::1%lo]:80", "[fe80::1%1]:80"},
           {"UNIX:/run/a:b", "unix:/run/a:b"},
           {"unix:@name", "unix:@name"}}) {
    EXPECT_EQ(Reprint(text), printed);
  }
}

TEST(AddressTest, NamesWhatIsWrong) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {"", "HOST:PORT"},
           {"[::1]", "HOST:PORT"},
           {"::1:80", "brackets"},
           {"127.0.0.1:65536", "port"},
           {"127.0.0.1:-1", "port"},
           {"127.0.0.1:", "port"},
           {"127.1:80", "not an IP address"},
           {"\x1b:80", "\\x1b"},
           {std::string("127.0.0.1\0x:80", 14), "ASCII"},
           {"[fe80::1%absent]:80", "no such interface"},
           {"unix:", "107"},
           {"unix:" + std::string(108, 'a'), "107"}}) {
    EXPECT_FAILS(Address::Parse(text).status(), kInvalidArgument, cause);
  }
}

// Gives its text in pieces of random sizes.
struct Dribble : Stream {
  explicit Dribble(std::string_view text) : rest(text) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) const override {
    if (rest.empty()) return EndOfStream();
    const size_t most = 1 + random() % (size_t{1} << random() % 18);
    const size_t count =
        rest.copy(buffer.data(), std::min(buffer.size(), most));
    rest.remove_prefix(count);
    return count;
  }
  IoResult WriteAll(std::span<const std::string_view>) const override {
    return {0, absl::UnimplementedError("")};
  }

  mutable std::string_view rest;
  mutable std::minstd_rand random;
};

TEST(BufferedReaderTest, AnyMixOfCallsGivesTheBytesInOrder) {
  const std::string text = test::Pattern(3 << 20);
  const Dribble stream(text);
  BufferedReader reader(stream);
  std::minstd_rand random(1);
  for (std::string_view rest = text; rest.size() > 1 << 20;) {
    const size_t size = 1 + random() % (size_t{1} << random() % 18);
    std::string got(size, '\0');
    if (const auto choice = random() % 3; choice == 0) {
      got = reader.ReadExactly(size).value();
      ASSERT_EQ(got.size(), size);
    } else if (choice == 1) {
      got.resize(reader.Read(got).value());
    } else {
      const std::string_view delimiter = rest.substr(size, 1 + random() % 4);
      got = reader.ReadUntil(delimiter).value();
      ASSERT_EQ(got.size(), rest.find(delimiter));
      got += delimiter;
    }
    ASSERT_TRUE(rest.starts_with(got));
    rest.remove_prefix(got.size());
  }
}

TEST(BufferedReaderTest, KeepsWhatArrivedBeforeAFailure) {
  const Dribble stream("one\r\n\ntwo\nunfinished");
  BufferedReader reader(stream);
  for (const char* line : {"one", "", "two"}) {
    EXPECT_EQ(reader.ReadLine().value(), line);
  }
  EXPECT_TRUE(IsEndOfStream(reader.ReadLine().status()));
  EXPECT_TRUE(IsEndOfStream(reader.ReadExactly(11).status()));
  EXPECT_EQ(reader.buffered(), "unfinished");
}

TEST(BufferedReaderTest, RefusesAPieceOverItsLimit) {
  const Dribble stream("1234567\n12345678\n");
  BufferedReader reader(stream, 8);
  EXPECT_FAILS(reader.ReadExactly(9).status(), kResourceExhausted, "8 bytes");
  EXPECT_EQ(reader.ReadLine().value(), "1234567");
  EXPECT_FAILS(reader.ReadLine().status(), kResourceExhausted, "8 bytes");
}

}  // namespace
}  // namespace weft
