// Indexing by a mask or by integer arrays. Each task leaves a count for each block, which the host adds up.
//
// With a mask, each warp owns a run of `span` elements. COUNT counts those that are set. The other tasks then find a
// warp's place from the counts before it, and move elements in order. `limit` bounds them if the mask has changed.
//
// Integer arrays choose rows, along the first axes, and with a mask only where that is set. Each such task counts the
// indices that are out of bounds, and skips them. READ_ROWS reads the rows and WRITE_ROWS writes them. CHECK does neither.
//
// If the values `vary`, two writes to one place could land in either order. So CHECK then also counts each row that does
// not lie beyond the one before. Or else, with no wait, CLEAR and CLAIM leave the last row for each place in a table.

// As in `_core/array/cuda_indexing.pxi`.
enum Task { COUNT, COMPRESS, EXPAND, READ_ROWS, CHECK, CLEAR, CLAIM, WRITE_ROWS };

struct Axis {
  const long long* indices;
  long long length, step;
};

struct Arguments {
  Complex<double> scalar;  // the bytes that WRITE_ROWS writes if `packed` is null
  long long task, size, span, limit, itemsize;
  char* whole;
  char* packed;
  const char* key;
  long long* counts;  // for each block, and then for each warp, or null if nothing reads them
  unsigned* table;    // of 2^table_bits entries, each 0 or one more than a row
  long long table_bits;
  long long row, vary, axis_count;  // the elements in a row, and whether `packed` has more than one for all
  Axis axes[4];
};

// Whether a chosen row is in bounds, and then where it begins.
__device__ __forceinline__ bool located(const Arguments& g, long long which, long long& place) {
  bool inside = true;
  place = 0;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    if (k == g.axis_count) break;
    const long long index = g.axes[k].indices[which], length = g.axes[k].length;
    inside &= index >= -length && index < length;
    if (inside) place += (index < 0 ? index + length : index) * g.axes[k].step;
  }
  return inside;
}

// The table's entry for a place. An entry that has been taken stays that of the same place.
__device__ __forceinline__ unsigned* entry_for(const Arguments& g, long long which, long long place) {
  for (unsigned at = place * 0x9E3779B97F4A7C15ull >> (64 - g.table_bits);; at = (at + 1) & ((1u << g.table_bits) - 1)) {
    const unsigned other = atomicCAS(g.table + at, 0u, (unsigned)which + 1);
    long long theirs;
    if (!other || (located(g, other - 1, theirs) && theirs == place)) return g.table + at;
  }
}

__device__ __forceinline__ void move(char* to, long long at, const char* from, long long where, int itemsize) {
  if (itemsize == 8) ((long long*)to)[at] = ((const long long*)from)[where];
  else if (itemsize == 4) ((int*)to)[at] = ((const int*)from)[where];
  else if (itemsize == 16) ((Complex<double>*)to)[at] = ((const Complex<double>*)from)[where];
  else if (itemsize == 2) ((short*)to)[at] = ((const short*)from)[where];
  else to[at] = from[where];
}

extern "C" __global__ void __launch_bounds__(256) fused(const Arguments g) {
  __shared__ long long room[256];
  const auto add = [](long long a, long long b) { return a + b; };
  const int lane = threadIdx.x & 31, own = threadIdx.x >> 5, warps = blockDim.x >> 5;
  const long long begin = ((long long)blockIdx.x * warps + own) * g.span, end = min(begin + g.span, g.size);
  long long* const warp_counts = g.counts + gridDim.x + blockIdx.x * warps;
  long long total = 0;
  if (g.task == COMPRESS || g.task == EXPAND) {
    for (int block = lane; block < blockIdx.x; block += 32) total += g.counts[block];
    total = across(total + (lane < own ? warp_counts[lane] : 0), 32, 1, room, add);
    for (long long first = begin; first < end; first += 32) {
      const bool set = first + lane < end && g.key[first + lane];
      const unsigned votes = __ballot_sync(0xffffffffu, set);
      const long long place = total + __popc(votes & ((1u << lane) - 1));
      if (set && place < g.limit) {
        if (g.task == COMPRESS) move(g.packed, place, g.whole, first + lane, g.itemsize);
        else move(g.whole, first + lane, g.packed, place, g.itemsize);
      }
      total += __popc(votes);
    }
    return;
  }
  if (g.task == CLEAR) {
    for (long long at = blockIdx.x * blockDim.x + threadIdx.x; at < 1 << g.table_bits; at += gridDim.x * blockDim.x)
      g.table[at] = 0;
  } else if (g.task == COUNT) {
#pragma unroll 8
    for (long long at = begin + lane; at < end; at += 32) total += g.key[at] != 0;
  } else {
    const Complex<double> scalar = g.scalar;
    const char* const values = g.packed ? g.packed : (const char*)&scalar;
    for (long long at = begin + lane; at < end; at += 32) {
      const long long which = g.row == 1 ? at : at / g.row, along = at - which * g.row;
      long long place, before;
      if (g.key && !g.key[which]) continue;
      if (!located(g, which, place)) {
        ++total;
      } else if (g.task == READ_ROWS) {
        move(g.packed, at, g.whole, place + along, g.itemsize);
      } else if (g.task == WRITE_ROWS) {
        if (!g.table || *entry_for(g, which, place) == which + 1)
          move(g.whole, place + along, values, g.vary ? at : 0, g.itemsize);
      } else if (g.task == CLAIM) {
        if (!along) atomicMax(entry_for(g, which, place), (unsigned)which + 1);
      } else if (g.vary && which && !along && located(g, which - 1, before)) {
        total += place - before < g.row;
      }
    }
  }
  if (!g.counts) return;
  total = across(total, 32, 1, room, add);
  if (lane == 0) warp_counts[own] = total;
  total = across(lane == 0 ? total : 0, blockDim.x, 1, room, add);
  if (threadIdx.x == 0) g.counts[blockIdx.x] = total;
}
