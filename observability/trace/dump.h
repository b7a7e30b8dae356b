// A fiber dump as text, with equal stacks grouped.

#ifndef WEFT_OBSERVABILITY_TRACE_DUMP_H_
#define WEFT_OBSERVABILITY_TRACE_DUMP_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/functional/function_ref.h"
#include "observability/labels.h"
#include "observability/trace/chunks.h"

namespace weft::internal::trace {

class Dump {
 public:
  struct Fiber {
    uint64_t id;
    std::string_view name;
    FiberState state;
    WaitReason reason;
    std::string_view call;  // That it is blocked in.
    int64_t age;            // 0 if unknown.
    std::string_view site_file;
    uint32_t site_line;
    std::span<const uint64_t> stack;
  };

  void Add(const Fiber& fiber);

  // Those of each distinct stack.
  std::vector<uint64_t> Frames() const;

  // Calls `name` once for each distinct frame of the stacks. Users' text is
  // escaped.
  std::string Format(absl::FunctionRef<Symbol(uint64_t frame)> name) const;

 private:
  // The order of states, the state in words, the spawn site and the stack.
  using Likeness =
      std::tuple<int, std::string, std::string, std::vector<uint64_t>>;

  struct Member {
    uint64_t id;
    int64_t age;
    std::string name;
  };

  std::map<Likeness, std::vector<Member>> groups_;
  size_t count_ = 0;
};

}  // namespace weft::internal::trace

#endif  // WEFT_OBSERVABILITY_TRACE_DUMP_H_
