#ifndef WEFT_RUNTIME_BASE_ADDRESS_TRIE_H_
#define WEFT_RUNTIME_BASE_ADDRESS_TRIE_H_

#include <array>
#include <cstdint>

#include "runtime/base/hash.h"

namespace weft::internal {

// Derive from this to be an element of an AddressTrie.
struct AddressTrieNode {
  const void* key = nullptr;
  std::array<AddressTrieNode*, 2> children{};
};

// A map from addresses to elements that it does not own: a digital search tree
// over the hash of the key. Operations take expected logarithmic time and never
// allocate. Not thread-safe.
//
// The top `kSkippedBits` of the hash are left for a table of tries.
template <typename T, int kSkippedBits>
class AddressTrie {
 public:
  // Null if no element has `key`.
  T* Find(const void* key) { return static_cast<T*>(FindLink(key)); }

  // Requires that no element has `element.key`.
  void Insert(T& element) {
    element.children = {};
    FindLink(element.key) = &element;
  }

  // Requires that `element` is in the trie.
  void Remove(T& element) {
    AddressTrieNode*& link = FindLink(element.key);
    // Any descendant may take an element's position, and a leaf leaves no gap.
    AddressTrieNode** leaf_link = &link;
    while (AddressTrieNode** child_link = FindChildLink(**leaf_link)) {
      leaf_link = child_link;
    }
    AddressTrieNode* const leaf = *leaf_link;
    *leaf_link = nullptr;
    if (leaf == &element) return;
    leaf->children = element.children;
    link = leaf;
  }

  // Removes and returns some element, or null if there is none.
  T* Pop() {
    T* const element = static_cast<T*>(root_);
    if (element != nullptr) Remove(*element);
    return element;
  }

 private:
  static AddressTrieNode** FindChildLink(AddressTrieNode& node) {
    for (AddressTrieNode*& child : node.children) {
      if (child != nullptr) return &child;
    }
    return nullptr;
  }

  // The link that points to the element with `key`, or the null one that would.
  AddressTrieNode*& FindLink(const void* key) {
    uint64_t path = TopBitsOfHash(reinterpret_cast<uintptr_t>(key), 64)
                    << kSkippedBits;
    AddressTrieNode** link = &root_;
    for (; *link != nullptr && (*link)->key != key; path <<= 1) {
      link = &(*link)->children[path >> 63];
    }
    return *link;
  }

  AddressTrieNode* root_ = nullptr;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_ADDRESS_TRIE_H_
