// Reductions and scans with a combiner that need not commute and has no known identity.
//
// The code before this defines State (one element of each operand), Arrays (a pointer to each), Scalars,
// combine, and FIELDS, which applies a macro to the name of each field.
//
// Operands have shape (outer, length, inner). The middle axis is cut into segments of `span` positions,
// and one warp or one thread walks each. It writes either the segment's total or, starting from the total
// of all earlier segments in `carries`, its running results. No walker waits for another.

typedef long long I;
constexpr int RUN = 4;  // neighbouring positions that a thread holds at once

struct Job {
  I outer, length, inner, span, segments;
  I reverse;  // positions count from the far end; totals and carries are always in walking order
  Arrays in, carries, out;
  Scalars scalars;
};

__device__ __forceinline__ State get(const Arrays& arrays, I at) {
  State x;
#define GET(f) x.f = arrays.f[at];
  FIELDS(GET)
  return x;
}

__device__ __forceinline__ void put(const Arrays& arrays, I at, const State& x) {
#define PUT(f) arrays.f[at] = x.f;
  FIELDS(PUT)
}

template <class T> __device__ __forceinline__ T value_in_lane(T x, int lane) {
  constexpr int count = (sizeof(T) + 3) / 4;
  int words[count] = {};
  memcpy(words, &x, sizeof(T));
#pragma unroll
  for (int w = 0; w < count; ++w) words[w] = __shfl_sync(0xffffffffu, words[w], lane & 31);
  memcpy(&x, words, sizeof(T));
  return x;
}

__device__ __forceinline__ State in_lane(State x, int lane) {
#define SHUFFLE(f) x.f = value_in_lane(x.f, lane);
  FIELDS(SHUFFLE)
  return x;
}

// A choice between values. One between their addresses would move both out of registers.
template <class T> __device__ __forceinline__ T either(bool first, T x, T y) { return first ? x : y; }

#define PACK(f) Pack<decltype(State::f), RUN>

// Whether the run that starts at `low` can move as one pack for each field.
__device__ __forceinline__ bool packs(const Arrays& arrays, I low) {
  unsigned long long misfit = 0;
#define MISFIT(f) misfit |= (unsigned long long)(arrays.f + low) % alignof(PACK(f));
  FIELDS(MISFIT)
  return misfit == 0;
}

// A run is `count` positions, at `at`, `at + step` and so on, where `step` is 1 or -1.
__device__ __forceinline__ void get_run(const Arrays& arrays, I at, int step, int count, State (&x)[RUN]) {
  const I low = step > 0 ? at : at - (RUN - 1);
  if (count == RUN && packs(arrays, low)) {
#define LOAD(f) const PACK(f) f = *(const PACK(f)*)(arrays.f + low);
    FIELDS(LOAD)
#pragma unroll
    for (int j = 0; j < RUN; ++j) {
#define UNPACK(f) x[j].f = either(step > 0, f.v[j], f.v[RUN - 1 - j]);
      FIELDS(UNPACK)
    }
  } else {
#pragma unroll
    for (int j = 0; j < RUN; ++j)
      if (j < count) x[j] = get(arrays, at + j * step);
  }
}

__device__ __forceinline__ void put_run(const Arrays& arrays, I at, int step, int count, const State (&x)[RUN]) {
  const I low = step > 0 ? at : at - (RUN - 1);
  if (count == RUN && packs(arrays, low)) {
#define DECLARE(f) PACK(f) f;
    FIELDS(DECLARE)
#pragma unroll
    for (int j = 0; j < RUN; ++j) {
#define REPACK(f) f.v[j] = either(step > 0, x[j].f, x[RUN - 1 - j].f);
      FIELDS(REPACK)
    }
#define STORE(f) *(PACK(f)*)(arrays.f + low) = f;
    FIELDS(STORE)
  } else {
#pragma unroll
    for (int j = 0; j < RUN; ++j)
      if (j < count) put(arrays, at + j * step, x[j]);
  }
}

// For inner == 1: the lanes of a warp hold neighbouring runs.
template <bool SCANS> __device__ __forceinline__ void by_warps(const Job& job) {
  const I task = ((I)blockIdx.x * blockDim.x + threadIdx.x) / 32;
  if (task >= job.outer * job.segments) return;
  const int lane = threadIdx.x & 31, step = job.reverse ? -1 : 1;
  const I row = task / job.segments, begin = (task - row * job.segments) * job.span;
  const I origin = row * job.length + (job.reverse ? job.length - 1 - begin : begin);
  const int size = min(job.span, job.length - begin);
  bool carried = SCANS && begin > 0;
  State carry = {};
  if (carried) carry = get(job.carries, task - 1);
  for (int done = 0; done < size; done += 32 * RUN) {
    const int first = done + lane * RUN, count = min(size - first, RUN);
    const I at = origin + first * step;
    State x[RUN] = {};
    get_run(job.in, at, step, count, x);
    State total = x[0];
#pragma unroll
    for (int j = 1; j < RUN; ++j)
      if (j < count) x[j] = total = combine(total, x[j], job.scalars);
    // Lanes past the end hold nonsense, but values only travel towards them.
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const State earlier = in_lane(total, lane - distance);
      if (lane >= distance) total = combine(earlier, total, job.scalars);
    }
    if (carried) total = combine(carry, total, job.scalars);
    if (SCANS) {
      State earlier = in_lane(total, lane - 1);
      if (lane == 0) earlier = carry;
      if (lane > 0 || carried) {
#pragma unroll
        for (int j = 0; j < RUN; ++j) x[j] = combine(earlier, x[j], job.scalars);
      }
      put_run(job.out, at, step, count, x);
    }
    carry = in_lane(total, min((size - done - 1) / RUN, 31));
    carried = true;
  }
  if (!SCANS && lane == 0) put(job.out, task, carry);
}

// Neighbouring threads walk neighbouring columns.
template <bool SCANS> __device__ __forceinline__ void by_threads(const Job& job) {
  const I task = (I)blockIdx.x * blockDim.x + threadIdx.x;
  if (task >= job.outer * job.segments * job.inner) return;
  const I piece = task / job.inner, column = task - piece * job.inner;
  const I row = piece / job.segments, begin = (piece - row * job.segments) * job.span;
  const I origin = (row * job.length + (job.reverse ? job.length - 1 - begin : begin)) * job.inner + column;
  const I step = job.reverse ? -job.inner : job.inner;
  const int size = min(job.span, job.length - begin);
  bool carried = SCANS && begin > 0;
  State carry = {};
  if (carried) carry = get(job.carries, task - job.inner);
  for (int done = 0; done < size; done += RUN) {
    // All loads come first, so that they are in flight together.
    State x[RUN];
#pragma unroll
    for (int j = 0; j < RUN; ++j) x[j] = get(job.in, origin + min(done + j, size - 1) * step);
#pragma unroll
    for (int j = 0; j < RUN; ++j) {
      if (done + j < size) {
        if (carried) x[j] = combine(carry, x[j], job.scalars);
        carry = x[j];
        carried = true;
        if (SCANS) put(job.out, origin + (done + j) * step, carry);
      }
    }
  }
  if (!SCANS) put(job.out, task, carry);
}
