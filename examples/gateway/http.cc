#include "examples/gateway/http.h"

#include <boost/beast/http/error.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace gateway {
namespace {

namespace http = boost::beast::http;

// Feeds the parser until it has a whole message. It bounds the sizes itself.
template <typename Parser>
absl::Status ReadMessage(weft::BufferedReader& reader, Parser& parser) {
  boost::beast::error_code error;
  while (!parser.is_done()) {
    if (reader.buffered().empty() || error == http::error::need_more) {
      absl::Status filled = reader.Fill();
      if (weft::IsEndOfStream(filled) && parser.is_header_done() &&
          parser.need_eof()) {
        return absl::OkStatus();  // Hanging up is what ends such a body.
      }
      if (!filled.ok()) return filled;
    }
    const std::string_view input = reader.buffered();
    reader.Consume(parser.put(
        boost::asio::const_buffer(input.data(), input.size()), error));
    if (error && error != http::error::need_more) {
      return absl::InvalidArgumentError("HTTP: " + error.message());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status HttpConnection::AwaitRequest() {
  return reader_.buffered().empty() ? reader_.Fill() : absl::OkStatus();
}

absl::StatusOr<Request> HttpConnection::ReadRequest() {
  http::request_parser<http::string_body> parser;
  if (absl::Status read = ReadMessage(reader_, parser); !read.ok()) return read;
  return Request{.method = std::string(parser.get().method_string()),
                 .target = std::string(parser.get().target()),
                 .keep_alive = parser.keep_alive()};
}

absl::Status HttpConnection::Reply(const Request& request,
                                   const Response& response) {
  const std::string head = absl::StrCat(
      "HTTP/1.1 ", response.status, " ",
      std::string(http::obsolete_reason(http::int_to_status(response.status))),
      "\r\nContent-Type: text/plain\r\nContent-Length: ", response.body.size(),
      "\r\nConnection: ", response.keep_alive ? "keep-alive" : "close",
      "\r\n\r\n");
  if (request.method == "HEAD") return stream_->Write(head).status;
  return stream_->Write({head, response.body}).status;
}

absl::StatusOr<Response> HttpConnection::Get(const std::string& host,
                                             const std::string& target) {
  absl::Status status =
      stream_->Write({"GET ", target, " HTTP/1.1\r\nHost: ", host, "\r\n\r\n"})
          .status;
  http::response_parser<http::string_body> parser;
  if (status.ok()) status = ReadMessage(reader_, parser);
  if (!status.ok()) return status;
  return Response{.status = static_cast<int>(parser.get().result_int()),
                  .body = std::move(parser.get().body()),
                  .keep_alive = parser.keep_alive()};
}

}  // namespace gateway
