#ifndef WEFT_EXAMPLES_GATEWAY_SERVER_H_
#define WEFT_EXAMPLES_GATEWAY_SERVER_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "examples/gateway/http.h"

namespace gateway {

using Handler = std::function<Response(const Request&)>;

// Answers GET and HEAD as the flags --listen, --certificate and --key say.
// After SIGINT or SIGTERM it returns, once the requests under way are answered.
absl::Status Serve(const std::string& program, const Handler& handler);

}  // namespace gateway

#endif  // WEFT_EXAMPLES_GATEWAY_SERVER_H_
