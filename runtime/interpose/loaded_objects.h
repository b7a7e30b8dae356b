// Reading and changing the dynamic symbols of the loaded ELF objects.

#ifndef WEFT_RUNTIME_INTERPOSE_LOADED_OBJECTS_H_
#define WEFT_RUNTIME_INTERPOSE_LOADED_OBJECTS_H_

#include <span>

namespace weft::internal {

struct Redirection {
  const char* name;
  void* original;
  void* replacement;
};

// Makes each name mean its replacement: in the global offset table of each
// object that is loaded now, and in the symbol table of the object that defines
// the original, for those that are loaded later. Keeps the object that holds
// this code from being unloaded. False if some table could not be made
// writable.
bool RedirectSymbols(std::span<const Redirection> redirections);

// If `definition` is an old version of the symbol `name`, returns the default
// version in the same object, and otherwise `definition`. Neither allocates nor
// locks.
void* FindDefaultVersion(void* definition, const char* name);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_INTERPOSE_LOADED_OBJECTS_H_
