#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <thread>

#include "ofi/thread_group.h"
#include "support/errors.h"
#include "support/paths.h"

namespace weft {
namespace {

using namespace bench;
using test::run_ranks;
using test::ThreadGroup;
using testing::HasSubstr;

constexpr std::size_t kBufferBytes = 3 << 20;

std::unique_ptr<Backend> open_backend(const BackendOptions& options) {
  static const BackendModule* const module = [] {
    setenv("WEFT_MODULE_PATH", test::build_path("lib/weft").c_str(), 1);
    return WEFT_IMPORT("ofi", weft_backend_v3)();
  }();
  return module->open(options);
}

Contents bytes_of(int rank, std::size_t count, bool inverted = false) {
  return {.type = DataType::Uint8, .rank = rank, .seed = count, .count = count, .inverted = inverted};
}

/// Makes the call five times, and counts the bytes that did not arrive.
std::int64_t wrong_after(Communicator& communicator, ThreadGroup& group, Call call) {
  call.input = {Buffer::Send, 64};
  call.output = {Buffer::Receive, 128};
  call.type = DataType::Uint8;
  communicator.fill(call.input, bytes_of(group.rank(), call.count));
  if (call.from != kNoRank) communicator.fill(call.output, bytes_of(call.from, call.count, true));
  group.all_gather("");
  for (int i = 0; i < 5; ++i) communicator.enqueue(call);
  communicator.wait();
  const std::int64_t wrong =
      call.from == kNoRank ? 0 : communicator.count_wrong(call.output, bytes_of(call.from, call.count));
  group.all_gather("");
  return wrong;
}

Call link_call(LinkTest test, int rank, std::size_t count) {
  const bool both = test == LinkTest::SendLat || kLinkTestNames.name(test).ends_with("bibw");
  return {.operation = test,
          .count = count,
          .to = both || rank == 0 ? 1 - rank : kNoRank,
          .from = both || rank == 1 ? 1 - rank : kNoRank};
}

class OfiProvider : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Ofi, OfiProvider, testing::Values("tcp", "shm"),
                         [](const auto& provider) { return std::string(provider.param); });

TEST_P(OfiProvider, EveryLinkTestDeliversEveryByte) {
  run_ranks(2, [&](ThreadGroup& group) {
    const auto backend = open_backend({.provider = GetParam()});
    const auto communicator = backend->connect(group, {.buffer_bytes = kBufferBytes});
    for (const std::string& name : kLinkTestNames.all()) {
      for (const std::size_t count : {0, 1, 4096, 4097, 70'001, 2'000'003}) {
        EXPECT_EQ(wrong_after(*communicator, group, link_call(kLinkTestNames.parse(name), group.rank(), count)), 0)
            << name << " of " << count;
      }
    }
  });
}

TEST_P(OfiProvider, SendRecvGoesRoundRingsOfAnySize) {
  for (const int ranks : {1, 2, 3}) {
    run_ranks(ranks, [&](ThreadGroup& group) {
      const auto backend = open_backend({.provider = GetParam()});
      const auto communicator = backend->connect(group, {.buffer_bytes = kBufferBytes});
      for (const std::size_t count : {8, 1 << 20}) {
        const Call call{.operation = Op::SendRecv,
                        .count = count,
                        .to = (group.rank() + 1) % ranks,
                        .from = (group.rank() + ranks - 1) % ranks};
        EXPECT_EQ(wrong_after(*communicator, group, call), 0) << ranks << " ranks, " << count;
      }
    });
  }
}

TEST_P(OfiProvider, AnEarlyMessageIsNotTakenForAnotherRanks) {
  run_ranks(3, [&](ThreadGroup& group) {
    const auto backend = open_backend({.provider = GetParam()});
    const auto communicator = backend->connect(group, {.buffer_bytes = kBufferBytes});
    Call call{.operation = Op::SendRecv, .output = {Buffer::Receive, 0}, .count = 100, .type = DataType::Uint8};
    communicator->fill(call.input, bytes_of(group.rank(), call.count));
    if (group.rank() == 1) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    for (const int sender : {1, 2}) {
      call.from = group.rank() == 0 ? sender : kNoRank;
      call.to = group.rank() == sender ? 0 : kNoRank;
      communicator->enqueue(call);
      communicator->wait();
      if (group.rank() != 0) continue;
      EXPECT_EQ(communicator->count_wrong(call.output, bytes_of(sender, call.count)), 0);
    }
    group.all_gather("");
  });
}

TEST_P(OfiProvider, SaysThatItsRdmaIsEmulated) {
  run_ranks(1, [&](ThreadGroup& group) {
    const auto backend = open_backend({.provider = GetParam()});
    const auto settings = backend->connect(group, {.buffer_bytes = 1})->describe();
    EXPECT_EQ(settings.at("rdma"), "emulated");
    EXPECT_EQ(settings.at("provider"), GetParam());
    EXPECT_EQ(settings.at("memory"), "host");
  });
}

TEST_P(OfiProvider, AWaitForASilentPeerEndsWhenTheGroupIsAbandoned) {
  run_ranks(2, [&](ThreadGroup& group) {
    const auto backend = open_backend({.provider = GetParam()});
    const auto communicator = backend->connect(group, {.buffer_bytes = kBufferBytes});
    if (group.rank() == 0) {
      const Call receive{.operation = Op::SendRecv, .output = {Buffer::Receive, 0}, .count = 1000, .from = 1};
      EXPECT_THROW(communicator->enqueue(receive), RunError);
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      group.abandon();
    }
    group.all_gather("");
  });
}

TEST(Ofi, TheTargetOfSlowWritesHearsThatTheyAreCompleting) {
  run_ranks(2, [&](ThreadGroup& group) {
    const auto backend = open_backend({.provider = "tcp"});
    const auto communicator = backend->connect(group, {.buffer_bytes = kBufferBytes});
    for (int i = 0; i < 2; ++i) {
      communicator->enqueue(link_call(LinkTest::WriteLat, group.rank(), 1024));
      if (group.rank() == 0 && i == 0) std::this_thread::sleep_for(std::chrono::milliseconds(300));
    }
    communicator->wait();
    EXPECT_TRUE(group.rank() == 0 || group.progress_calls() > 0);
    group.all_gather("");
  });
}

TEST(Ofi, RanksWithDifferentProvidersAreRefused) {
  const auto connect = [](ThreadGroup& group) {
    open_backend({.provider = group.rank() == 0 ? "tcp" : "shm"})->connect(group, {.buffer_bytes = 1});
  };
  EXPECT_THAT([&] { run_ranks(2, connect); },
              testing::ThrowsMessage<RunError>(HasSubstr("uses the libfabric provider")));
}

TEST(Ofi, AMissingProviderOrNicIsRefusedWithTheChoices) {
  EXPECT_THAT(test::refusal([] { return open_backend({.provider = "nonesuch"}); }), HasSubstr("tcp or shm"));
  EXPECT_THAT(test::refusal([] { return open_backend({.provider = "tcp", .nics = {"lo0"}}); }), HasSubstr("'lo'"));
}

}  // namespace
}  // namespace weft
