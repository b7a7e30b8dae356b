// Makes a test of each model and of each of its twins. --soak searches further.

#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "gtest/gtest.h"
#include "tests/model/checker/choices.h"
#include "tests/model/checker/engine.h"
#include "tests/model/checker/memory.h"
#include "tests/model/checker/model.h"
#include "tests/model/checker/prelude.h"
#include "tests/model/checker/trace.h"

namespace weft::model {
namespace {

const char* broken = nullptr;
bool fault_reached = false;

std::vector<Model>& Models() {
  static std::vector<Model> models;
  return models;
}

const char* Judge(const Model& model, Search search, const Twin* twin) {
  broken = twin != nullptr ? twin->name : nullptr;
  const auto choices = std::make_unique<Choices>(search);
  BeginBuilding();
  const auto* scenario = new Scenario(model.build());
  EndBuilding();
  const char* verdict = Explore(*scenario, *choices);
  if (twin != nullptr && !fault_reached) {
    verdict = "the fault was never reached: does edits.bzl still match?";
  }
  if (verdict != nullptr && twin == nullptr) PrintTrace();
  absl::PrintF("%d runs with up to %d departures, %d random: %s\n",
               choices->exhaustive_runs(), search.departures,
               choices->random_runs(), verdict != nullptr ? verdict : "sound");
  return verdict != nullptr ? verdict : "sound";
}

class ModelTest : public testing::Test {
 public:
  ModelTest(const Model& model, Search search, const Twin* twin)
      : model_(model), search_(search), twin_(twin) {}

  // In a process of its own, as building a scenario changes globals for good.
  void TestBody() override {
    std::fflush(stdout);
    EXPECT_EXIT(
        {
          std::fputs(Judge(model_, search_, twin_), stderr);
          std::fflush(stdout);
          _exit(0);
        },
        testing::ExitedWithCode(0),
        twin_ != nullptr ? twin_->verdict : "sound$");
  }

 private:
  const Model& model_;
  const Search search_;
  const Twin* const twin_;
};

void AddTest(const Model& model, Search search, const Twin* twin) {
  const std::string name =
      twin != nullptr ? std::string("Rejects") + twin->name : "Holds";
  testing::RegisterTest(
      model.name, name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
      [&model, search, twin] { return new ModelTest(model, search, twin); });
}

}  // namespace

bool Register(const std::vector<Model>& models) {
  Models().insert(Models().end(), models.begin(), models.end());
  return true;
}

bool Broken(const char* twin) {
  if (broken == nullptr || std::strcmp(twin, broken) != 0) return false;
  fault_reached = true;
  return true;
}

}  // namespace weft::model

int main(int argc, char** argv) {
  using weft::model::AddTest;
  testing::InitGoogleTest(&argc, argv);
  const bool soak = argc > 1 && std::string_view(argv[1]) == "--soak";
  for (const auto& model : weft::model::Models()) {
    AddTest(model, soak ? model.soak : model.quick, nullptr);
    if (soak) continue;
    // A twin's search ends at its fault, so room to spare costs nothing.
    for (const auto& twin : model.twins) {
      AddTest(model, {model.quick.departures, model.soak.random_runs}, &twin);
    }
  }
  return RUN_ALL_TESTS();
}
