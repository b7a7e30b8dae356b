#ifndef WEFT_RUNTIME_MEMORY_PAGED_DEQUE_H_
#define WEFT_RUNTIME_MEMORY_PAGED_DEQUE_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <span>
#include <type_traits>

#include "runtime/base/report.h"
#include "runtime/memory/pages.h"

namespace weft::internal {

// A growing ring of plain values in one node's memory. Not thread-safe.
template <typename T>
class PagedDeque {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T is often a pointer.
  static constexpr size_t kSize = sizeof(T);
  static_assert(std::is_trivially_copyable_v<T> && kPageSize % kSize == 0);

 public:
  constexpr PagedDeque() = default;
  constexpr explicit PagedDeque(int node) : node_(node) {}
  PagedDeque(const PagedDeque&) = delete;
  PagedDeque& operator=(const PagedDeque&) = delete;
  ~PagedDeque() { Unmap(); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](size_t index) const {
    return slots_[(first_ + index) & (capacity_ - 1)];
  }

  // The scheduler has nobody to return an error to, so running out is fatal.
  void PushBack(T value) {
    if (size_ == capacity_) [[unlikely]] {
      Resize(std::max(2 * capacity_, kPageSize / kSize));
    }
    (*this)[size_++] = value;
  }

  void PushBack(std::span<const T> values) {
    if (values.empty()) return;
    if (size_ + values.size() > capacity_) [[unlikely]] {
      Resize(std::bit_ceil(std::max(size_ + values.size(), kPageSize / kSize)));
    }
    const std::span<T> before_wrap = Run(size_, values.size());
    std::ranges::copy(values.first(before_wrap.size()), before_wrap.begin());
    std::ranges::copy(values.subspan(before_wrap.size()), slots_);
    size_ += values.size();
  }

  // Takes time in proportion to `index`.
  void Insert(size_t index, T value) {
    PushBack(value);
    --first_;
    for (size_t i = 0; i < index; ++i) (*this)[i] = (*this)[i + 1];
    (*this)[index] = value;
  }

  // These fill `values`, front first, and require that many.
  void PopFront(std::span<T> values) {
    Read(0, values);
    first_ += values.size();
    size_ -= values.size();
  }
  void PopBack(std::span<T> values) {
    size_ -= values.size();
    Read(size_, values);
  }

  // These require an element.
  T PopBack() { return (*this)[--size_]; }
  T PopFront() {
    T value = (*this)[0];
    DropFront();
    return value;
  }
  void DropFront() {
    ++first_;
    --size_;
  }

  // Gives back what a burst left behind.
  void Trim() {
    constexpr size_t kKeep = 16 * kPageSize / kSize;
    if (capacity_ > kKeep && size_ <= capacity_ / 8) {
      Resize(std::max(kKeep, std::bit_ceil(2 * size_)));
    }
  }

 private:
  // As many of the `count` slots from `index` on as are adjacent in memory.
  std::span<T> Run(size_t index, size_t count) const {
    const size_t start = (first_ + index) & (capacity_ - 1);
    return {slots_ + start, std::min(count, capacity_ - start)};
  }

  void Read(size_t index, std::span<T> values) const {
    if (values.empty()) return;
    const std::span<T> before_wrap = Run(index, values.size());
    std::copy_n(slots_, values.size() - before_wrap.size(),
                std::ranges::copy(before_wrap, values.begin()).out);
  }

  [[gnu::noinline]] void Resize(size_t capacity) {
    T* slots = static_cast<T*>(MapPages(capacity * kSize, node_));
    if (slots == nullptr) {
      Fatal("out of memory: cannot map a queue of %d entries", capacity);
    }
    Read(0, {slots, size_});
    Unmap();
    slots_ = slots;
    capacity_ = capacity;
    first_ = 0;
  }

  void Unmap() {
    if (slots_ != nullptr) UnmapPages(slots_, capacity_ * kSize);
  }

  T* slots_ = nullptr;
  size_t capacity_ = 0;  // A power of two.
  size_t first_ = 0;
  size_t size_ = 0;
  int node_ = -1;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_MEMORY_PAGED_DEQUE_H_
