// Reads and writes one row of logits, of any element type and alignment.
#pragma once
#include "allowed.cuh"
#include "block.cuh"

class LogitRow {
 public:
  __device__ LogitRow(const Logits& logits, u32 row)
      : width(logits.width), element(logits.element), data(logits.data + row * logits.row_stride * size()) {}

  __device__ u32 groups() const { return (width + GROUP - 1) / GROUP; }
  __device__ u32 tiles() const { return (width + TILE - 1) / TILE; }

  // Fills `values` wherever `wanted`, which must lie within the row, has a bit.
  __device__ void load(u32 group, u32 wanted, float (&values)[GROUP]) const {
    u32 raw[GROUP];
    if (is_aligned() && (group + 1) * GROUP <= width) {
      const uint4* vectors = reinterpret_cast<const uint4*>(data);
      if (element == F32) {
        const uint4 a = __ldg(vectors + 2 * group), b = __ldg(vectors + 2 * group + 1);
        raw[0] = a.x, raw[1] = a.y, raw[2] = a.z, raw[3] = a.w;
        raw[4] = b.x, raw[5] = b.y, raw[6] = b.z, raw[7] = b.w;
      } else {
        const uint4 a = __ldg(vectors + group);
        raw[0] = a.x, raw[1] = a.x >> 16, raw[2] = a.y, raw[3] = a.y >> 16;
        raw[4] = a.z, raw[5] = a.z >> 16, raw[6] = a.w, raw[7] = a.w >> 16;
      }
    } else {
#pragma unroll
      for (u32 i = 0; i < GROUP; ++i) {
        const u32 token = group * GROUP + i;
        raw[i] = !(wanted >> i & 1) ? 0
                 : element == F32   ? __ldg(reinterpret_cast<const u32*>(data) + token)
                                    : __ldg(reinterpret_cast<const u16*>(data) + token);
      }
    }
#pragma unroll
    for (u32 i = 0; i < GROUP; ++i) {
      values[i] = element == F16 ? __half2float(__ushort_as_half(u16(raw[i])))
                                 : __uint_as_float(element == F32 ? raw[i] : raw[i] << 16);
    }
  }

  // Writes minus infinity wherever `allowed` has no bit. The whole warp calls it, with consecutive
  // groups. No logit is read and no allowed one written, so two masks on one row cannot race.
  __device__ void refuse(u32 group, u32 allowed) const {
    const u32 refused = ~allowed & tokens_below(width, group);
    if (__all_sync(ALL_LANES, refused == 0)) return;
    const u32 lane = threadIdx.x % WARP, first = (group - lane) * GROUP;
    const u32 fill = element == F32 ? 0xff800000u : element == F16 ? 0xfc00fc00u : 0xff80ff80u;
    if (__all_sync(ALL_LANES, refused == 0xff && is_aligned())) {
      uint4* vectors = reinterpret_cast<uint4*>(data + first * size());
      vectors[lane] = uint4{fill, fill, fill, fill};
      if (element == F32) vectors[WARP + lane] = uint4{fill, fill, fill, fill};
      return;
    }
    // The lanes trade bits so that each store of the warp covers consecutive tokens.
#pragma unroll
    for (u32 i = 0; i < GROUP; ++i) {
      const u32 offset = i * WARP + lane;
      if (__shfl_sync(ALL_LANES, refused, offset / GROUP) >> offset % GROUP & 1) {
        if (element == F32) reinterpret_cast<u32*>(data)[first + offset] = fill;
        else reinterpret_cast<u16*>(data)[first + offset] = u16(fill);
      }
    }
  }

  const u32 width;

 private:
  __device__ u32 size() const { return element == F32 ? 4 : 2; }
  __device__ bool is_aligned() const { return reinterpret_cast<u64>(data) % 16 == 0; }

  const Element element;
  u8* const data;
};
