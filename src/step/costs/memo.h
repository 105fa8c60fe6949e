#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <mutex>
#include <type_traits>
#include <unordered_map>

namespace weft::step {

/// Remembers the results of a pure function, for several threads. It forgets a share of them when it has `limit`.
template <typename Key, typename Value, typename Hash>
class Memo {
 public:
  explicit Memo(std::size_t limit) : shard_limit_(limit / kShards) {}

  /// `make` is a plain function, which cannot capture a layout: whatever varies must be in the key, or the code does
  /// not compile. `fixed` must be the same in every call. Two threads may both run `make` for one key.
  template <typename Fixed>
  std::shared_ptr<const Value> get(const Key& key, const Fixed& fixed,
                                   std::type_identity_t<Value (*)(const Fixed&, const Key&)> make) {
    Shard& shard = shards_[(Hash{}(key) >> 40U) % kShards];
    {
      const std::scoped_lock lock(shard.mutex);
      if (const auto found = shard.values.find(key); found != shard.values.end()) return found->second;
    }
    auto value = std::make_shared<const Value>(make(fixed, key));
    decltype(shard.values) forgotten;  // Freed once the lock is let go.
    const std::scoped_lock lock(shard.mutex);
    if (shard.values.size() >= shard_limit_) forgotten.swap(shard.values);
    shard.values.emplace(key, value);
    return value;
  }

 private:
  static constexpr std::size_t kShards = 64;

  /// Each has cache lines of its own, so that threads contend only for the same shard.
  struct alignas(64) Shard {
    std::mutex mutex;
    std::unordered_map<Key, std::shared_ptr<const Value>, Hash> values;
  };

  std::size_t shard_limit_;
  std::array<Shard, kShards> shards_;
};

}  // namespace weft::step
