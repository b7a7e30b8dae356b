// Built twice, with two names for one function at one offset.

namespace plugin {

int FUNCTION() { return 1; }

}  // namespace plugin

extern "C" const void* AddressOfFunction() {
  return reinterpret_cast<const void*>(&plugin::FUNCTION);
}
