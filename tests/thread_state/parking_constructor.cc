// A library whose constructor calls into the program, under the loader's lock.

extern "C" void RunCriticalSectionForLibrary();

[[gnu::constructor]] static void Construct() { RunCriticalSectionForLibrary(); }
[[gnu::destructor]] static void Destroy() { RunCriticalSectionForLibrary(); }
