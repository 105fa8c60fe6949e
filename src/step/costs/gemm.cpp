#include "step/costs/gemm.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace weft::step {
namespace {

/// The work of one tile, in results at the best rate. Smaller tiles fill the GPU sooner, but load more operands per
/// result, in proportion to 1 / rows + 1 / columns. What exceeds `free_operands` costs time.
double tile_work(const cluster::GemmTable::Tile& tile, double operand_cost, double free_operands) {
  const double results = tile.rows * tile.columns;
  return results + operand_cost * std::max(0.0, tile.rows + tile.columns - results * free_operands);
}

/// Experts get uneven counts of tokens, so on average the last tile of each is half full.
double tiles_down(const layers::Gemm& gemm, double tile_rows) {
  const bool is_uneven = gemm.grouped && !gemm.sums_tokens;
  return is_uneven ? std::max(1.0, gemm.m / tile_rows + 0.5) : std::ceil(gemm.m / tile_rows);
}

}  // namespace

FlopsPerSecond burst_rate(const cluster::Gpu& gpu, layers::GemmFormat format) {
  if (format == layers::GemmFormat::Bits16 || !gpu.fp8_rate) return gpu.bf16_rate * gpu.kernels.bf16_burst;
  // Blackwell Ultra's data sheet has FP4 at three times its FP8 rate, but the same memory must feed it. Its measured
  // steps gain as much from FP4 as Blackwell's do.
  const FlopsPerSecond fp4 = std::min(gpu.fp4_rate.value_or(*gpu.fp8_rate), *gpu.fp8_rate * 2);
  return (format == layers::GemmFormat::Fp4 ? fp4 : *gpu.fp8_rate) * gpu.kernels.fp8_burst;
}

// Tiles run in waves of one per multiprocessor, so with S of those and a best rate R the arithmetic takes
//   ceil(tiles / S) x 2 x rows x columns x (k + ramp depth) / (R / S)
// for the tile that is quickest (NVIDIA, "Matrix Multiplication Background User's Guide": tile and wave quantisation).
Seconds burst_time(const cluster::Gpu& gpu, const layers::Gemm& gemm) {
  const FlopsPerSecond rate = burst_rate(gpu, gemm.format);
  // The ramp takes a fixed time, in which FP8 would cover twice the depth.
  const double depth = gemm.k + gpu.kernels.ramp_depth * 2 / bytes_of(gemm.format);
  const cluster::GemmTable& table = gpu.architecture->gemm;
  const double free_operands = 1 / table.tiles.front().rows + 1 / table.tiles.front().columns;
  double least = std::numeric_limits<double>::infinity();
  for (const cluster::GemmTable::Tile& tile : table.tiles) {
    const double tiles = tiles_down(gemm, tile.rows) * std::ceil(gemm.n / tile.columns) * gemm.batch;
    least =
        std::min(least, std::ceil(tiles / gpu.multiprocessors) * tile_work(tile, table.operand_cost, free_operands));
  }
  const BytesPerSecond memory_rate = gpu.memory_rate * gpu.kernels.memory;
  Seconds arithmetic = Flops(2 * least * depth * gpu.multiprocessors) / rate;
  Seconds memory = gemm.traffic() / memory_rate;
  if (gemm.result_bytes > 2) {
    const Seconds adding = Bytes(gemm.m * gemm.n * gemm.batch * gemm.result_bytes) / memory_rate;
    arithmetic *= 1 + table.accumulation_stall * gemm.result_bytes / 8;
    memory += adding * (1 / table.accumulation_speed - 1);
  }
  if (gemm.format == layers::GemmFormat::BlockwiseFp8) {
    arithmetic /= gemm.sums_tokens ? gpu.kernels.blockwise_gradient : gpu.kernels.blockwise;
  }
  // Each expert is a kernel of its own. Other streams keep the memory busy while one starts and ends.
  if (gemm.grouped) arithmetic += gpu.kernels.expert_gap * gemm.batch;
  const Seconds longer = std::max(arithmetic, memory);
  if (longer <= Seconds()) return gpu.kernels.shortest;
  // Arithmetic and memory traffic overlap, but not wholly when they take about as long.
  const double ratio = std::min(arithmetic, memory) / longer;
  return gpu.kernels.shortest + longer * std::pow(1 + std::pow(ratio, table.roofline_order), 1 / table.roofline_order);
}

}  // namespace weft::step
