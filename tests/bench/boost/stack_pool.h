#ifndef WEFT_TESTS_BENCH_BOOST_STACK_POOL_H_
#define WEFT_TESTS_BENCH_BOOST_STACK_POOL_H_

#include <boost/context/stack_context.hpp>

namespace weft::bench {

// A StackAllocator of small, unguarded, reused stacks. Boost's own
// pooled_fixedsize_stack is not thread-safe, and under work stealing a stack is
// often freed on another thread than the one that allocated it.
struct StackPool {
  static boost::context::stack_context allocate();
  static void deallocate(boost::context::stack_context& stack) noexcept;
};

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_BOOST_STACK_POOL_H_
