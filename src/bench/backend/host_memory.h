#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "bench/backend/backend.h"
#include "core/units.h"

namespace weft::bench {

/// Rounds up to whole pages, on which registration works. A GPU's are 64 KiB, and an empty buffer gets one.
constexpr std::size_t padded_buffer_bytes(std::size_t bytes) { return (bytes / 65536 + 1) * 65536; }

/// Anonymous pages, not yet touched. Throws RunError if there is no room.
std::shared_ptr<std::byte> map_host_memory(std::size_t bytes);

// `Contents::first` lets a GPU's buffer be staged through these in pieces.
void fill_host(std::byte* data, const Contents& contents);
std::int64_t count_wrong_host(const std::byte* data, const Contents& contents);

/// What this process could still allocate: the kernel's estimate, or less under a cgroup's limit or its own.
std::optional<Bytes> available_host_memory(const std::filesystem::path& root = "/");

/// A communicator whose two buffers are in host memory.
class HostCommunicator : public Communicator {
 public:
  /// Throws RunError if there is no room. Given `other`, it uses that one's buffers.
  explicit HostCommunicator(std::size_t buffer_bytes, const HostCommunicator* other = nullptr)
      : stride_(other != nullptr ? other->stride_ : padded_buffer_bytes(buffer_bytes)),
        memory_(other != nullptr ? other->memory_ : map_host_memory(2 * stride_)) {}

  void fill(BufferLocation location, const Contents& contents) override { fill_host(at(location), contents); }
  std::int64_t count_wrong(BufferLocation location, const Contents& contents) override {
    return count_wrong_host(at(location), contents);
  }

 protected:
  [[nodiscard]] std::size_t buffer_size() const { return stride_; }
  [[nodiscard]] std::byte* at(BufferLocation location) const {
    return memory_.get() + (location.buffer == Buffer::Receive ? stride_ : 0) + location.offset;
  }

 private:
  std::size_t stride_;
  std::shared_ptr<std::byte> memory_;
};

}  // namespace weft::bench
