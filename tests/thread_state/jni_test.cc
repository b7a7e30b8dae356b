// Calling an embedded Java virtual machine from fibers.

#include "tests/thread_state/jni.h"

#include <dlfcn.h>

#include <string>

#include "tests/support/fixture.h"

namespace weft {
namespace {

JavaVM* StartJavaVm() {
  void* library =
      dlopen("/usr/lib/jvm/default-java/lib/server/libjvm.so", RTLD_NOW);
  if (library == nullptr) return nullptr;
  const auto create = reinterpret_cast<decltype(&JNI_CreateJavaVM)>(
      dlsym(library, "JNI_CreateJavaVM"));
  std::string no_files = "-XX:-UsePerfData";
  JavaVMOption option = {no_files.data(), nullptr};
  JavaVMInitArgs arguments = {JNI_VERSION_10, 1, &option, JNI_FALSE};
  JavaVM* vm = nullptr;
  void* environment = nullptr;
  return create(&vm, &environment, &arguments) == JNI_OK ? vm : nullptr;
}

// Returns Integer.signum(`value`), after a park while attached.
int CallJava(JavaVM* vm, int value) {
  JNIEnv* java = nullptr;
  if (vm->AttachCurrentThread(reinterpret_cast<void**>(&java), nullptr) !=
      JNI_OK) {
    return 0;
  }
  jclass type = java->FindClass("java/lang/Integer");
  Sleep(absl::Milliseconds(1)).IgnoreError();
  const int result = java->CallStaticIntMethod(
      type, java->GetStaticMethodID(type, "signum", "(I)I"), value);
  EXPECT_FALSE(java->ExceptionCheck());
  EXPECT_EQ(vm->DetachCurrentThread(), JNI_OK);
  return result;
}

TEST(JniTest, WorksInCallOnThreadStack) {
  JavaVM* const vm = StartJavaVm();
  ASSERT_NE(vm, nullptr) << "needs the package default-jdk-headless";
  test::RunFiber({}, [vm] {
    test::InParallel(8, [vm](int index) {
      for (const int sign : {-1, 1}) {
        EXPECT_EQ(
            CallOnThreadStack([&] { return CallJava(vm, sign * (index + 1)); }),
            sign);
        Yield();
      }
    });
  });
}

}  // namespace
}  // namespace weft
