// Collective operations. Every thread of the block must call each one, from uniform control flow.
#pragma once
#include "layout.cuh"

constexpr u32 WARP = 32;
constexpr u32 WARPS = THREADS / WARP;
constexpr u32 ALL_LANES = 0xffffffffu;

// Each operation ends with a barrier after its last read, so the next one may reuse this at once.
struct Exchange {
  u64 warps[WARPS];
  u64 found_before;
  u32 found_index;
};

__device__ inline u64 block_max(u64 value, Exchange& exchange) {
  for (u32 step = 1; step < WARP; step *= 2) value = max(value, __shfl_xor_sync(ALL_LANES, value, step));
  if (threadIdx.x % WARP == 0) exchange.warps[threadIdx.x / WARP] = value;
  __syncthreads();
  for (u32 warp = 0; warp < WARPS; ++warp) value = max(value, exchange.warps[warp]);
  __syncthreads();
  return value;
}

struct Scan {
  u64 before;  // the sum over the threads below this one
  u64 total;
};

__device__ inline Scan block_scan(u64 value, Exchange& exchange) {
  const u32 lane = threadIdx.x % WARP;
  u64 through = value;
  for (u32 step = 1; step < WARP; step *= 2) {
    const u64 below = __shfl_up_sync(ALL_LANES, through, step);
    if (lane >= step) through += below;
  }
  if (lane == WARP - 1) exchange.warps[threadIdx.x / WARP] = through;
  __syncthreads();
  Scan scan{through - value, 0};
  for (u32 warp = 0; warp < WARPS; ++warp) {
    if (warp < threadIdx.x / WARP) scan.before += exchange.warps[warp];
    scan.total += exchange.warps[warp];
  }
  __syncthreads();
  return scan;
}

constexpr u32 BINS_PER_THREAD = BINS / THREADS;

__device__ inline Scan scan_histogram(const u64* histogram, Exchange& exchange) {
  const ulonglong2* pairs = reinterpret_cast<const ulonglong2*>(histogram + threadIdx.x * BINS_PER_THREAD);
  u64 sum = 0;
#pragma unroll
  for (u32 i = 0; i < BINS_PER_THREAD / 2; ++i) {
    const ulonglong2 pair = pairs[i];
    sum += pair.x + pair.y;
  }
  return block_scan(sum, exchange);
}

struct Found {
  u64 before;  // the weight of the earlier bins
  u32 index;
};

// The bin at which the running sum reaches `needed`. Bin 0 if it never does.
__device__ inline Found find_bin(const u64* histogram, Scan scan, u64 needed, Exchange& exchange) {
  if (threadIdx.x == 0 && (needed == 0 || needed > scan.total)) exchange.found_before = exchange.found_index = 0;
  u64 before = scan.before;
#pragma unroll 4
  for (u32 i = 0; i < BINS_PER_THREAD; ++i) {
    const u32 bin = threadIdx.x * BINS_PER_THREAD + i;
    const u64 through = before + histogram[bin];
    if (before < needed && needed <= through) {
      exchange.found_before = before;
      exchange.found_index = bin;
    }
    before = through;
  }
  __syncthreads();
  const Found found{exchange.found_before, exchange.found_index};
  __syncthreads();
  return found;
}

// 64-bit sums in shared memory, kept as halves because only 32-bit shared atomics are native.
struct SharedHistogram {
  u32 low[BINS];
  u32 high[BINS];

  __device__ void clear() {
    for (u32 bin = threadIdx.x; bin < BINS; bin += THREADS) low[bin] = high[bin] = 0;
    __syncthreads();
  }

  // Not collective. Whichever addition wraps the low half carries, so the sum is exact in any order.
  __device__ void add(u32 bin, u64 weight) {
    const u32 part = u32(weight);
    const u32 carry = atomicAdd(&low[bin], part) + part < part;
    const u32 rest = u32(weight >> 32) + carry;
    if (rest != 0) atomicAdd(&high[bin], rest);
  }

  __device__ void add_to(u64* histogram) {
    __syncthreads();
    for (u32 bin = threadIdx.x; bin < BINS; bin += THREADS) {
      const u64 sum = u64(high[bin]) << 32 | low[bin];
      if (sum != 0) atomicAdd(&histogram[bin], sum);
    }
  }
};
