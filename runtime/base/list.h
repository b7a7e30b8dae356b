#ifndef WEFT_RUNTIME_BASE_LIST_H_
#define WEFT_RUNTIME_BASE_LIST_H_

#include <utility>

namespace weft::internal {

// Derive from this to be an element of a List. `Tag` lets one object be in
// several lists.
template <typename Tag = void>
struct ListNode {
  ListNode* next = nullptr;
  ListNode* previous = nullptr;
  bool listed = false;
};

// A doubly linked list that owns nothing and never allocates. Not thread-safe.
template <typename T, typename Tag = void>
class List {
 public:
  constexpr List() = default;
  List(List&& other) noexcept
      : first_(std::exchange(other.first_, nullptr)),
        last_(std::exchange(other.last_, nullptr)) {}

  bool empty() const { return first_ == nullptr; }

  // These return null past the end.
  T* front() const { return static_cast<T*>(first_); }
  static T* Next(T* element) {
    return static_cast<T*>(static_cast<Node*>(element)->next);
  }
  static T* Previous(T* element) {
    return static_cast<T*>(static_cast<Node*>(element)->previous);
  }

  // Whether `element` is in any list with this tag.
  static bool IsListed(const T* element) {
    return static_cast<const Node*>(element)->listed;
  }

  void PushFront(T* element) { Link(element, nullptr, first_); }
  void PushBack(T* element) { Link(element, last_, nullptr); }

  // Keeps a sorted list sorted, with `element` after its equals.
  template <typename Less>
  void Insert(T* element, Less less) {
    Node* previous = last_;
    while (previous != nullptr && less(*element, *static_cast<T*>(previous))) {
      previous = previous->previous;
    }
    Link(element, previous, previous != nullptr ? previous->next : first_);
  }

  T* PopFront() {
    T* element = front();
    if (element != nullptr) Remove(element);
    return element;
  }

  void Remove(T* element) {
    Node* node = element;
    (node->previous != nullptr ? node->previous->next : first_) = node->next;
    (node->next != nullptr ? node->next->previous : last_) = node->previous;
    node->listed = false;
  }

 private:
  using Node = ListNode<Tag>;

  void Link(Node* node, Node* previous, Node* next) {
    node->previous = previous;
    node->next = next;
    node->listed = true;
    (previous != nullptr ? previous->next : first_) = node;
    (next != nullptr ? next->previous : last_) = node;
  }

  Node* first_ = nullptr;
  Node* last_ = nullptr;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_LIST_H_
