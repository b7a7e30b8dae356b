#include "daemon/export/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <new>
#include <string>
#include <string_view>

#include "absl/cleanup/cleanup.h"

namespace weft::daemon {

std::string Gzip(std::string_view bytes) {
  constexpr int kGzipWrapper = 16;
  constexpr int kMemoryLevel = 8;
  constexpr size_t kPiece = size_t{1} << 16;  // zlib counts in 32 bits.
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kGzipWrapper,
                   kMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const absl::Cleanup end = [&] { deflateEnd(&stream); };
  std::string file;
  std::array<Bytef, kPiece> piece;
  for (int result = Z_OK; result != Z_STREAM_END;) {
    const size_t offered = std::min(bytes.size(), kPiece);
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = offered;
    stream.next_out = piece.data();
    stream.avail_out = piece.size();
    result = deflate(&stream, offered == bytes.size() ? Z_FINISH : Z_NO_FLUSH);
    bytes.remove_prefix(offered - stream.avail_in);
    file.append(reinterpret_cast<const char*>(piece.data()),
                piece.size() - stream.avail_out);
  }
  return file;
}

}  // namespace weft::daemon
