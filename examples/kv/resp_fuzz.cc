#include "examples/kv/resp.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view input(reinterpret_cast<const char*>(data), size);
  kv::Words words;
  const absl::StatusOr<size_t> length = kv::ParseCommand(input, words);
  if (!length.ok() || *length == 0) return 0;
  FUZZ_CHECK(*length <= size);

  // However the network splits a command, a part only asks for more.
  kv::Words again;
  for (const size_t part : {*length - 1, *length / 2, *length / 3}) {
    FUZZ_CHECK(kv::ParseCommand(input.substr(0, part), again).value_or(1) == 0);
  }

  kv::Reply encoded;
  encoded.Array(words.size());
  for (const absl::string_view word : words) encoded.Bulk(word);
  FUZZ_CHECK(kv::ParseCommand(encoded.bytes, again).value_or(0) ==
             encoded.bytes.size());
  FUZZ_CHECK(again == words);
  return 0;
}
