#ifndef WEFT_RUNTIME_SYNC_BACKGROUND_H_
#define WEFT_RUNTIME_SYNC_BACKGROUND_H_

namespace weft {
namespace internal {
struct Fiber;
}

// Puts the calling fiber in the background class until the end of the block.
// Other fibers, the latency class, run first and preempt it after about 100 µs.
// The background class still gets a turn in each slice on each P. Spawn passes
// the class on, and Go does not.
class [[nodiscard]] Background {
 public:
  Background();
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background();

 private:
  internal::Fiber& fiber_;
  const bool outer_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_BACKGROUND_H_
