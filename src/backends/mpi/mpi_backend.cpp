// Blocking MPI calls on host buffers. A rank that is stuck in one is ended from another thread.

#include <fmt/core.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <climits>

#include "mpi/mpi_group.h"

namespace weft::mpi {
namespace {
using namespace bench;

/// MPI counts in ints. Larger operations go in pieces of this many elements.
constexpr std::size_t kMostElements = std::size_t{1} << 30;
/// Parts too large for an int count of bytes are sent in blocks. nccl-tests rounds every part to a multiple of this.
constexpr int kBlockBytes = 16;

MPI_Datatype mpi_type(DataType type) {
  switch (type) {
    case DataType::Int8: return MPI_INT8_T;
    case DataType::Uint8: return MPI_UINT8_T;
    case DataType::Int32: return MPI_INT32_T;
    case DataType::Uint32: return MPI_UINT32_T;
    case DataType::Int64: return MPI_INT64_T;
    case DataType::Uint64: return MPI_UINT64_T;
    case DataType::Float: return MPI_FLOAT;
    case DataType::Double: return MPI_DOUBLE;
    default: return MPI_DATATYPE_NULL;
  }
}

MPI_Op mpi_reduction(Reduction reduction) {
  switch (reduction) {
    case Reduction::Sum: return MPI_SUM;
    case Reduction::Prod: return MPI_PROD;
    case Reduction::Max: return MPI_MAX;
    case Reduction::Min: return MPI_MIN;
    default: return MPI_OP_NULL;
  }
}

/// Calls `send(offset, count)` for each piece, and once with a count of 0 for an empty operation.
template <typename Send>
void in_pieces(std::size_t count, std::size_t width, Send send) {
  std::size_t done = 0;
  do {
    const std::size_t piece = std::min(count - done, kMostElements);
    send(done * width, static_cast<int>(piece));
    done += piece;
  } while (done < count);
}

class MpiCommunicator : public MpiGroup {
 public:
  MpiCommunicator(const Group& group, const ConnectOptions& options)
      : MpiGroup(options.buffer_bytes, static_cast<const MpiGroup*>(options.shares_buffers_of)),
        rank_(group.rank()),
        ranks_(group.size()) {
    MPI_Group world = MPI_GROUP_NULL, chosen = MPI_GROUP_NULL;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, ranks_, group.members().data(), &chosen);
    const int code = MPI_Comm_create_group(MPI_COMM_WORLD, chosen, 0, &comm_);
    MPI_Group_free(&chosen);
    MPI_Group_free(&world);
    require_mpi(code, "MPI_Comm_create_group");
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
    MPI_Type_contiguous(kBlockBytes, MPI_BYTE, &block_);
    MPI_Type_commit(&block_);
  }

  ~MpiCommunicator() override {
    MPI_Type_free(&block_);
    MPI_Comm_free(&comm_);
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;

  void enqueue(const Call& call) override {
    if (call.parts != nullptr) return send_uneven_parts(call);
    switch (const Op op = std::get<Op>(call.operation)) {
      case Op::AllReduce: return all_reduce(call);
      case Op::Reduce: return reduce(call, at(call.input), at(call.output), call.root);
      case Op::ReduceScatter: return reduce_scatter(call);
      case Op::Broadcast: return broadcast(call);
      case Op::SendRecv:
      case Op::Ring: return send_receive(call);
      case Op::AllToAll: return is_few_and_large(call) ? send_to_all(call) : move_parts(op, call);
      default: return move_parts(op, call);
    }
  }

  void wait() override {}

  [[nodiscard]] MPI_Comm handle() const override { return comm_; }

 private:
  static bool is_in_place(const Call& call) { return call.input.buffer == call.output.buffer; }

  void all_reduce(const Call& call) {
    in_pieces(call.count, width_of(call.type), [&](std::size_t offset, int count) {
      require_mpi(MPI_Allreduce(is_in_place(call) ? MPI_IN_PLACE : at(call.input) + offset, at(call.output) + offset,
                                count, mpi_type(call.type), mpi_reduction(call.reduction), comm_),
                  "MPI_Allreduce");
    });
  }

  void reduce(const Call& call, std::byte* input, std::byte* output, int root) {
    in_pieces(call.count, width_of(call.type), [&](std::size_t offset, int count) {
      require_mpi(MPI_Reduce(input == output && rank_ == root ? MPI_IN_PLACE : input + offset,
                             rank_ == root ? output + offset : nullptr, count, mpi_type(call.type),
                             mpi_reduction(call.reduction), root, comm_),
                  "MPI_Reduce");
    });
  }

  void reduce_scatter(const Call& call) {
    if (call.count * static_cast<std::size_t>(ranks_) <= INT_MAX) {
      return require_mpi(MPI_Reduce_scatter_block(is_in_place(call) ? MPI_IN_PLACE : at(call.input), at(call.output),
                                                  static_cast<int>(call.count), mpi_type(call.type),
                                                  mpi_reduction(call.reduction), comm_),
                         "MPI_Reduce_scatter_block");
    }
    // In place, a rank's result overwrites part 0, which has been sent by then.
    for (int root = 0; root < ranks_; ++root) reduce(call, at(call.input) + root * call.bytes(), at(call.output), root);
  }

  void broadcast(const Call& call) {
    in_pieces(call.bytes(), 1, [&](std::size_t offset, int count) {
      require_mpi(
          MPI_Bcast(at(rank_ == call.root ? call.input : call.output) + offset, count, MPI_BYTE, call.root, comm_),
          "MPI_Bcast");
    });
  }

  void send_receive(const Call& call) {
    const auto peer = [](int rank) { return rank == kNoRank ? MPI_PROC_NULL : rank; };
    in_pieces(call.bytes(), 1, [&](std::size_t offset, int count) {
      // The send is posted first. Otherwise, in MPI's rendezvous protocol, the clear-to-send for the peer's message can
      // queue behind this rank's data, and over TCP the two directions take turns.
      std::array<MPI_Request, 2> requests{};
      const int sent = MPI_Isend(at(call.input) + offset, count, MPI_BYTE, peer(call.to), 0, comm_, requests.data());
      const int posted = MPI_Irecv(at(call.output) + offset, count, MPI_BYTE, peer(call.from), 0, comm_, &requests[1]);
      require_mpi(sent, "MPI_Isend");
      require_mpi(posted, "MPI_Irecv");
      require_mpi(MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE), "MPI_Waitall");
    });
  }

  /// True where MPI_Alltoall would also send each part straight to its rank, as between a pair of nodes.
  [[nodiscard]] bool is_few_and_large(const Call& call) const {
    constexpr int kFewRanks = 32;
    constexpr std::size_t kLargePartBytes = std::size_t{32} << 10;
    return ranks_ <= kFewRanks && call.bytes() >= kLargePartBytes && call.bytes() <= kMostElements;
  }

  /// Open MPI's own all-to-all posts its receives first, and so makes a healthy TCP link look slow now and then.
  void send_to_all(const Call& call) {
    const int count = static_cast<int>(call.bytes());
    std::vector<MPI_Request> requests(2 * static_cast<std::size_t>(ranks_));
    MPI_Request* request = requests.data();
    for (int step = 1; step <= ranks_; ++step) {
      const int to = (rank_ + step) % ranks_;
      require_mpi(MPI_Isend(at(call.input) + to * call.bytes(), count, MPI_BYTE, to, 0, comm_, request++), "MPI_Isend");
    }
    for (int step = 1; step <= ranks_; ++step) {
      const int from = (rank_ + ranks_ - step) % ranks_;
      require_mpi(MPI_Irecv(at(call.output) + from * call.bytes(), count, MPI_BYTE, from, 0, comm_, request++),
                  "MPI_Irecv");
    }
    require_mpi(MPI_Waitall(2 * ranks_, requests.data(), MPI_STATUSES_IGNORE), "MPI_Waitall");
  }

  /// MPI_Alltoallv counts its offsets in ints, which do not reach the end of a large buffer.
  void send_uneven_parts(const Call& call) {
    std::vector<MPI_Request> requests;
    const auto post_all = [&](auto post, std::byte* data, const std::vector<std::size_t>& parts, const char* name) {
      for (int peer = 0; peer < ranks_; data += parts[peer++]) {
        if (parts[peer] == 0) continue;
        in_pieces(parts[peer], 1, [&](std::size_t offset, int count) {
          require_mpi(post(data + offset, count, MPI_BYTE, peer, 0, comm_, &requests.emplace_back()), name);
        });
      }
    };
    post_all(MPI_Isend, at(call.input), call.parts->sent, "MPI_Isend");
    post_all(MPI_Irecv, at(call.output), call.parts->received, "MPI_Irecv");
    require_mpi(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE), "MPI_Waitall");
  }

  /// The operations that move one equal part to or from each rank.
  void move_parts(Op op, const Call& call) {
    const bool is_large = call.bytes() * static_cast<std::size_t>(ranks_) > INT_MAX;
    MPI_Datatype type = is_large ? block_ : MPI_BYTE;
    const int count = static_cast<int>(call.bytes() / (is_large ? kBlockBytes : 1));
    void *input = at(call.input), *output = at(call.output);
    const bool stays = is_in_place(call) && (!has_root(op) || rank_ == call.root);
    void* source = stays ? MPI_IN_PLACE : input;
    if (op == Op::AllGather) {
      require_mpi(MPI_Allgather(source, count, type, output, count, type, comm_), "MPI_Allgather");
    } else if (op == Op::AllToAll) {
      require_mpi(MPI_Alltoall(source, count, type, output, count, type, comm_), "MPI_Alltoall");
    } else if (op == Op::Gather) {
      require_mpi(MPI_Gather(source, count, type, output, count, type, call.root, comm_), "MPI_Gather");
    } else {
      require_mpi(MPI_Scatter(input, count, type, stays ? MPI_IN_PLACE : output, count, type, call.root, comm_),
                  "MPI_Scatter");
    }
  }

  int rank_, ranks_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  MPI_Datatype block_ = MPI_DATATYPE_NULL;
};

/// "Open MPI v4.1.4"
std::string mpi_library() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  std::string version = text.data();
  std::ranges::replace(version, '\t', ' ');
  return version.substr(0, version.find_first_of(",\n"));
}

class MpiBackend : public Backend {
 public:
  explicit MpiBackend(const BackendOptions& /*options*/) {}

  [[nodiscard]] BackendInfo info() const override {
    return {.versions = {{"mpi", mpi_library()}}, .mpi_placement = true};
  }
  [[nodiscard]] bool supports(Operation operation) const override { return !is_link_test(operation); }
  [[nodiscard]] bool supports(DataType type, Reduction reduction) const override {
    return mpi_type(type) != MPI_DATATYPE_NULL && mpi_reduction(reduction) != MPI_OP_NULL;
  }

  std::unique_ptr<Communicator> connect(Group& group, const ConnectOptions& options) override {
    return std::make_unique<MpiCommunicator>(group, options);
  }

  std::shared_ptr<ProgramRunner> open_runner(Group& world) override { return make_program_runner(world); }
};

BackendStatus mpi_status() { return {mpi_library()}; }

class InitializedMpi : public MpiWorld {
 public:
  InitializedMpi() {
    int provided = 0;  // Other threads exist, but make no MPI calls.
    require_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "MPI_Init");
    // An abort would end the job before the hub could name the host that caused it.
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  ~InitializedMpi() override { MPI_Finalize(); }
  InitializedMpi(const InitializedMpi&) = delete;
  InitializedMpi& operator=(const InitializedMpi&) = delete;

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  void barrier() override { require_mpi(MPI_Barrier(MPI_COMM_WORLD), "MPI_Barrier"); }

  std::string broadcast(std::string bytes) override {
    int length = static_cast<int>(bytes.size());
    require_mpi(MPI_Bcast(&length, 1, MPI_INT, 0, MPI_COMM_WORLD), "MPI_Bcast");
    bytes.resize(static_cast<std::size_t>(length));
    require_mpi(MPI_Bcast(bytes.data(), length, MPI_BYTE, 0, MPI_COMM_WORLD), "MPI_Bcast");
    return bytes;
  }

  std::vector<double> reduce(const std::vector<double>& values, Fold fold) override {
    std::vector<double> result(values.size());
    MPI_Op op = fold == Fold::Sum ? MPI_SUM : (fold == Fold::Min ? MPI_MIN : MPI_MAX);
    require_mpi(
        MPI_Reduce(values.data(), result.data(), static_cast<int>(values.size()), MPI_DOUBLE, op, 0, MPI_COMM_WORLD),
        "MPI_Reduce");
    return result;
  }

 private:
  int rank_ = 0, size_ = 1;
};

}  // namespace

WEFT_EXPORT const BackendModule* weft_backend_v3() {
  static constexpr BackendModule kModule{mpi_status, open_backend<MpiBackend>};
  return &kModule;
}

WEFT_EXPORT void weft_join_mpi_v1(std::unique_ptr<MpiWorld>* world) { *world = std::make_unique<InitializedMpi>(); }

}  // namespace weft::mpi
