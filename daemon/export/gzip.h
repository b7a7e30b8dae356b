#ifndef WEFT_DAEMON_EXPORT_GZIP_H_
#define WEFT_DAEMON_EXPORT_GZIP_H_

#include <string>
#include <string_view>

namespace weft::daemon {

// `bytes` as a gzip file, compressed for speed.
std::string Gzip(std::string_view bytes);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_EXPORT_GZIP_H_
