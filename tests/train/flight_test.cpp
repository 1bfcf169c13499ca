#include "runtime/host.h"
#include "runtime/json.h"
#include "tests/support.h"
#include "train/flight_recorder.h"

namespace headroom::train {
namespace {

class Flights : public FolderTest {
 protected:
  // Of a recording of two cards that `change` has edited, as a crash would have.
  Verdict verdict(const std::function<void(Json&)>& change) {
    setenv("STAND_IN_CARDS", "2", 1);
    Json record;
    {
      FlightRecorder recorder(path("flight.json"), {0, 1}, "starting");
      recorder.note("training", 1234);
      for (int i = 0; i < 6; ++i) recorder.write();
      record = Json::parse(read_file(path("flight.json")));
    }
    EXPECT_FALSE(explain_unclean_end(path("flight.json")));
    record["memory_left"] = 1 << 30;
    change(record);
    write_file(path("flight.json"), record.dump());
    return explain_unclean_end(path("flight.json")).value();
  }

  static bool says(const std::string& text, const char* words) { return text.contains(words); }
  static void restart(Json& record) { record["boot_id"] = "earlier"; }
};

TEST_F(Flights, ARestartUnderLoadSuspectsTheSupply) {
  const Verdict idle = verdict(restart);
  EXPECT_FALSE(idle.suspects_power);
  EXPECT_PRED2(says, idle.text, "has restarted");

  setenv("STAND_IN_WATTS", "275", 1);
  setenv("STAND_IN_CELSIUS", "91", 1);
  setenv("STAND_IN_THROTTLE", "4", 1);
  const Verdict loaded = verdict(restart);
  EXPECT_TRUE(loaded.suspects_power);
  for (const char* words :
       {"while training at step 1,234", "power supply", "very hot", "sudo nvidia-smi -i 0000:01:00.0 -pl 196",
        "4 s before, GPU 0000:00:00.0: 275 of 280 W, 91 C, 1770 MHz, 0% busy, slowed by power cap"})
    EXPECT_PRED2(says, loaded.text, words);
  EXPECT_FALSE(verdict([](Json& /*record*/) {}).suspects_power);
  for (const char* name : {"STAND_IN_WATTS", "STAND_IN_CELSIUS", "STAND_IN_THROTTLE"}) unsetenv(name);
}

TEST_F(Flights, ARestartBeforeTheLoadWasReadSuspectsItToo) {
  EXPECT_TRUE(verdict([](Json& record) {
                restart(record);
                record["readings"] = Json::array({record["readings"][0]});
              }).suspects_power);
}

TEST_F(Flights, OtherEndsAreToldApart) {
  const auto with = [&](const Json& changes) {
    return verdict([&](Json& record) { record.update(changes); }).text;
  };
  EXPECT_PRED2(says, with(Json::object()), "killed from outside");
  EXPECT_PRED2(says, with({{"out_of_memory_kills", out_of_memory_kills() - 1}}), "for want of memory");
  EXPECT_PRED2(says, with({{"memory_left", 1000}}), "for want of memory");
  EXPECT_PRED2(says, with({{"signal", 11}}), "crashed with signal 11");
  EXPECT_PRED2(says, with({{"interrupted", 15}, {"boot_id", "earlier"}}), "asked to stop");
  EXPECT_PRED2(says, with({{"host", "elsewhere"}, {"boot_id", "other"}}), "another computer");
  EXPECT_PRED2(says, with({{"readings", 0}}), "cut short");
}

}  // namespace
}  // namespace headroom::train
