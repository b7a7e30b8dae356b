// A program that is linked with service.cc, directly or as a shared library.

extern "C" int Serve(bool overflow);

int main(int argc, char** /*argv*/) { return Serve(argc > 1); }
