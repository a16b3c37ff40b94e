// The entry points. Each grid is (slices of a row, rows), with THREADS threads in a block.
// Every early return depends on the block alone, so no barrier or warp operation is left short.
// After a change, `../build.sh ptx kernels.ptx` renews kernels.ptx.
#ifdef __CUDACC__
#include <cuda_fp16.h>
#define SHARED(Type, name) __shared__ Type name
#endif

#include "sample.cuh"

// Eight blocks on a multiprocessor leave each thread 64 registers.
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 8)

KERNEL mask_rows(Logits logits, const Header* header) {
  SHARED(ClassBits, class_bits);
  if (blockIdx.y >= header->rows) return;
  const Row row = row_at(header, blockIdx.y);
  if (row.kind == UNCONSTRAINED || row.logit_row >= logits.rows) return;
  const Allowed allowed(header, row, class_bits);
  const LogitRow target(logits, row.logit_row);
  for (u32 tile = blockIdx.x; tile < target.tiles(); tile += gridDim.x) {
    const u32 group = tile * THREADS + threadIdx.x;
    target.refuse(group, allowed(group));
  }
}

KERNEL mask_bitmasks(Logits logits, Bitmasks bitmasks) {
  const u32 row = bitmasks.indices ? u32(bitmasks.indices[blockIdx.y]) : blockIdx.y;
  if (row >= logits.rows || row >= bitmasks.rows) return;
  const LogitRow target(logits, row);
  for (u32 tile = blockIdx.x; tile < target.tiles(); tile += gridDim.x) {
    const u32 group = tile * THREADS + threadIdx.x;
    target.refuse(group, token_bits(bitmasks.data + row * bitmasks.row_stride, bitmasks.words, group));
  }
}

KERNEL sample_peak(Logits logits, const Header* header, Sampling sampling) {
  SHARED(ClassBits, class_bits);
  SHARED(Exchange, exchange);
  if (blockIdx.y >= header->rows) return;
  const Row row = row_at(header, blockIdx.y);
  if (row.phases == 0 || row.logit_row >= logits.rows) return;
  find_peak(LogitRow(logits, row.logit_row), Allowed(header, row, class_bits), scratch_of(sampling), exchange);
}

KERNEL sample_sweep(Logits logits, const Header* header, Sampling sampling) {
  SHARED(SharedHistogram, histogram);
  SHARED(Exchange, exchange);
  if (blockIdx.y >= header->rows) return;
  const Row row = row_at(header, blockIdx.y);
  if (!(row.phases >> sampling.phase & 1) || row.logit_row >= logits.rows) return;
  const LogitRow source(logits, row.logit_row);
  const Step step(row, source, scratch_of(sampling), sampling.phase, exchange);
  step.sweep(step.conclude(sampling.slices), histogram);
}

KERNEL sample_draw(Logits logits, const Header* header, Sampling sampling) {
  SHARED(Exchange, exchange);
  if (blockIdx.y >= header->rows) return;
  const Row row = row_at(header, blockIdx.y);
  if (row.phases == 0 || row.logit_row >= logits.rows) {
    if (threadIdx.x == 0) sampling.results[blockIdx.y] = row.phases == 0 ? NOT_DRAWN : NO_SUCH_ROW;
    return;
  }
  const LogitRow source(logits, row.logit_row);
  const Step step(row, source, scratch_of(sampling), DRAW, exchange);
  const int result = step.draw(step.conclude(sampling.slices));
  if (result != NOT_DRAWN) sampling.results[blockIdx.y] = result;
  if (result >= 0 && sampling.tokens) sampling.tokens[blockIdx.y] = result;
}
