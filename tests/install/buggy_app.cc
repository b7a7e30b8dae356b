// With any argument, frees a number that another fiber is yet to use.

#include <weft/weft.h>

#include <memory>

int main(int argc, char** /*argv*/) {
  return weft::Run({.max_procs = 1, .slice = absl::Hours(1)}, [argc] {
    auto number = std::make_unique<int>(0);
    weft::Task<void> user = weft::Spawn([at = number.get()] {
      weft::Yield();
      ++*at;
    });
    if (argc == 1) user.Join();
    number.reset();
    user.Join();
  });
}
