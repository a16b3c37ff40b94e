// Reads a row's constraint, a group of tokens at a time.
#pragma once
#include "layout.cuh"

__device__ inline const Row& row_at(const Header* header, u32 index) {
  return *(reinterpret_cast<const Row*>(header) - 1 - index);
}

// The bits of `group` whose tokens are below `end`.
__device__ inline u32 tokens_below(u32 end, u32 group) {
  const u32 first = group * GROUP;
  return first >= end ? 0 : (1u << min(end - first, GROUP)) - 1;
}

__device__ inline u32 token_bits(const u32* bitmask, u32 words, u32 group) {
  return group / 4 < words ? bitmask[group / 4] >> (group % 4 * GROUP) & 0xff : 0;
}

// Room for every 16-bit class id. The bits of wider ids stay in global memory.
struct ClassBits {
  u32 words[65536 / 32];
};

class Allowed {
 public:
  // Collective: it copies the class bits to shared memory.
  __device__ Allowed(const Header* header, const Row& row, ClassBits& shared)
      : row(row), bits(reinterpret_cast<const u32*>(header) + row.bits_at), shared(shared) {
    if (row.kind == NARROW_CLASSES) {
      for (u32 word = threadIdx.x; word < row.bit_words; word += THREADS) shared.words[word] = bits[word];
    }
    __syncthreads();
  }

  // One bit for each token of the group, which may lie past the end of the row.
  __device__ u32 operator()(u32 group) const {
    if (row.kind == UNCONSTRAINED) return 0xff;
    if (row.kind == TOKEN_BITS) return token_bits(bits, row.bit_words, group);
    u32 allowed = group * GROUP < row.known_tokens ? class_bits(group) : 0;
#pragma unroll 1
    for (u32 i = 0; i < row.stop_count; ++i) {
      const u32 stop = bits[row.bit_words + i];
      const u32 bit = stop / GROUP == group ? 1u << stop % GROUP : 0;
      allowed = row.complete ? allowed | bit : allowed & ~bit;
    }
    return allowed;
  }

 private:
  __device__ static u32 bit(const u32* words, u32 index) { return words[index / 32] >> index % 32 & 1; }

  __device__ u32 narrow_pair(u32 ids) const {
    return bit(shared.words, ids & 0xffff) | bit(shared.words, ids >> 16) << 1;
  }

  __device__ u32 wide_four(uint4 ids) const {
    return bit(bits, ids.x) | bit(bits, ids.y) << 1 | bit(bits, ids.z) << 2 | bit(bits, ids.w) << 3;
  }

  __device__ u32 class_bits(u32 group) const {
    const uint4* map = static_cast<const uint4*>(row.class_map);
    if (row.kind == WIDE_CLASSES) return wide_four(__ldg(map + 2 * group)) | wide_four(__ldg(map + 2 * group + 1)) << 4;
    const uint4 ids = __ldg(map + group);
    return narrow_pair(ids.x) | narrow_pair(ids.y) << 2 | narrow_pair(ids.z) << 4 | narrow_pair(ids.w) << 6;
  }

  const Row& row;
  const u32* bits;
  const ClassBits& shared;
};
