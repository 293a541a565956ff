// Indexing by a mask or by an array of rows. Each task leaves a count for each block, which the host adds up.
//
// With a mask, each warp owns a run of `span` elements. COUNT counts those that are set. The other tasks then find a
// warp's place from the counts before it, and move elements in order. `limit` bounds them if the mask has changed.

enum Task { COUNT, PICK, PUT, TAKE };  // as in `_core/picking.pxi`

struct Arguments {
  long long task, size, span, limit, itemsize;
  char* whole;
  char* picked;
  const char* key;
  long long* counts;  // for each block, and then for each warp
  long long length, step, row;  // of TAKE: the number of rows, their distance, and the elements in each
};

__device__ __forceinline__ void move(char* to, long long at, const char* from, long long where, int itemsize) {
  if (itemsize == 8) ((long long*)to)[at] = ((const long long*)from)[where];
  else if (itemsize == 4) ((int*)to)[at] = ((const int*)from)[where];
  else if (itemsize == 16) ((Complex<double>*)to)[at] = ((const Complex<double>*)from)[where];
  else if (itemsize == 2) ((short*)to)[at] = ((const short*)from)[where];
  else to[at] = from[where];
}

extern "C" __global__ void fused(const Arguments g) {
  __shared__ long long room[256];
  const auto add = [](long long a, long long b) { return a + b; };
  const int lane = threadIdx.x & 31, own = threadIdx.x >> 5, warps = blockDim.x >> 5;
  const long long begin = ((long long)blockIdx.x * warps + own) * g.span, end = min(begin + g.span, g.size);
  long long* const warp_counts = g.counts + gridDim.x + blockIdx.x * warps;
  long long total = 0;
  if (g.task == PICK || g.task == PUT) {
    for (int block = lane; block < blockIdx.x; block += 32) total += g.counts[block];
    total = across(total + (lane < own ? warp_counts[lane] : 0), 32, 1, room, add);
    for (long long first = begin; first < end; first += 32) {
      const bool set = first + lane < end && g.key[first + lane];
      const unsigned votes = __ballot_sync(0xffffffffu, set);
      const long long place = total + __popc(votes & ((1u << lane) - 1));
      if (set && place < g.limit) {
        if (g.task == PICK) move(g.picked, place, g.whole, first + lane, g.itemsize);
        else move(g.whole, first + lane, g.picked, place, g.itemsize);
      }
      total += __popc(votes);
    }
    return;
  }
  if (g.task == COUNT) {
#pragma unroll 8
    for (long long at = begin + lane; at < end; at += 32) total += g.key[at] != 0;
  } else {  // TAKE counts the indices that are out of bounds
    for (long long at = begin + lane; at < end; at += 32) {
      const long long which = g.row == 1 ? at : at / g.row, index = ((const long long*)g.key)[which];
      if (index < -g.length || index >= g.length) ++total;
      else move(g.picked, at, g.whole, (index < 0 ? index + g.length : index) * g.step + at - which * g.row, g.itemsize);
    }
  }
  total = across(total, 32, 1, room, add);
  if (lane == 0) warp_counts[own] = total;
  total = across(lane == 0 ? total : 0, blockDim.x, 1, room, add);
  if (threadIdx.x == 0) g.counts[blockIdx.x] = total;
}
