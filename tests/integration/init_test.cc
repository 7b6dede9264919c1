#include <regex>

#include "tests/support/command.h"

namespace lockstep {
namespace {

class InitTest : public CommandTest {};

TEST_F(InitTest, EveryKindsJobTrainsAsItIsAndWithAllOfItsKeysOn) {
  std::string table = "id,text,size,label\n";
  for (int row = 0; row < 40; ++row)
    absl::StrAppend(&table, row, row % 2 == 0 ? ",good thing," : ",bad thing,", row % 7, ",",
                    row % 2, "\n");
  folder_.Write("train.csv", table);
  folder_.Write("train.txt", table);
  for (const std::string name : {"images-idx3", "labels-idx1"}) {
    std::filesystem::copy_file("tests/fixtures/resnet_v1/" + name.substr(0, 6),
                               folder_.path() / ("train-" + name + "-ubyte.gz"));
  }
  for (const std::string kind :
       {"fm", "mlp", "lstm_classifier", "lstm_lm", "bert_classifier", "gpt", "resnet"}) {
    const std::string file = kind + ".toml";
    Succeed({"init", kind, file});
    const Words train = {"train", file, "--fresh", "--set=train.max_steps=1",
                         "--set=data.valid_fraction=0.3"};
    Succeed(train);
    EXPECT_EQ(nlohmann::json::parse(folder_.Read("runs/" + kind + "/model/model.json"))["kind"],
              kind);
    folder_.Write(file,
                  std::regex_replace(folder_.Read(file), std::regex("\n# (\\w+ = )"), "\n$1"));
    Succeed(train);
    EXPECT_TRUE(Exists("runs/mine/model/model.json"));
  }
}

TEST_F(InitTest, NoJobIsOverwritten) {
  const std::string before = folder_.Read("job.toml");
  ExpectRefusal(Lockstep({"init", "fm"}), "job.toml exists already");
  EXPECT_EQ(folder_.Read("job.toml"), before);
  folder_.Write("job.toml", "");
  Succeed({"init", "fm"});
  EXPECT_EQ(folder_.Read("job.toml"), Succeed({"init", "fm", "-"}));
  ExpectRefusal(Lockstep({"init", "transformer"}), "lstm_classifier");
}

TEST_F(InitTest, EveryCommandsHelpHasAnExample) {
  const std::regex listed("\n  ([a-z]+)  ");
  int commands = 0;
  for (const Words& parent : {Words{}, Words{"bench"}}) {
    const std::string help = Succeed(parent + Words{"--help"});
    for (std::sregex_iterator name(help.begin(), help.end(), listed), end; name != end;
         ++name, ++commands)
      EXPECT_THAT(Succeed(parent + Words{(*name)[1], "--help"}),
                  testing::HasSubstr("Example: lockstep "));
  }
  EXPECT_GE(commands, 14);
}

}  // namespace
}  // namespace lockstep
