// HTTP/1.1 on a Weft stream. Boost.Beast does the parsing.

#ifndef WEFT_EXAMPLES_GATEWAY_HTTP_H_
#define WEFT_EXAMPLES_GATEWAY_HTTP_H_

#include <weft/weft.h>

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace gateway {

struct Request {
  std::string method;
  std::string target;
  bool keep_alive = true;
};

struct Response {
  int status = 200;
  std::string body{};
  bool keep_alive = true;
};

// Either end of a connection. A malformed message fails with InvalidArgument.
class HttpConnection {
 public:
  // `stream` is a weft::Socket or a weft::TlsStream.
  template <typename Stream>
  explicit HttpConnection(Stream stream)
      : stream_(std::make_unique<Stream>(std::move(stream))),
        reader_(*stream_) {}

  // For a server. AwaitRequest returns once the first byte has come.
  absl::Status AwaitRequest();
  absl::StatusOr<Request> ReadRequest();
  absl::Status Reply(const Request& request, const Response& response);

  // For a client.
  absl::StatusOr<Response> Get(const std::string& host,
                               const std::string& target);

 private:
  std::unique_ptr<weft::Stream> stream_;
  weft::BufferedReader reader_;
};

}  // namespace gateway

#endif  // WEFT_EXAMPLES_GATEWAY_HTTP_H_
