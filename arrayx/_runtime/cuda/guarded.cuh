// float32 functions that test once for a whole pack whether any element needs their slow path. CUDA's own branch for
// each element, which costs a third of their instructions and keeps a pack's elements from overlapping.
//
// An op's `quick` has no branch, and clears `sure` where its result may be wrong. `slow` is right everywhere.

__device__ __forceinline__ float near_reciprocal(float x) {  // it flushes subnormals
  float r;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(x));
  return r;
}

// Newton's step for the reciprocal, then one correction of the quotient, rounds correctly if the remainder is exact
// and nothing is subnormal. A zero, an infinity or an overflow on the way gives NaN or 0, which fails the test.
struct Divide {
  static __device__ __forceinline__ float quick(bool& sure, float a, float b) {
    float r = near_reciprocal(b);
    r = fmaf(r, fmaf(-b, r, 1.0f), r);
    const float near = a * r, y = fmaf(r, fmaf(-b, near, a), near);
    sure &= (fabsf(a) > 0x1p-96f) & (fabsf(y) > 0x1p-120f);
    return y;
  }
  static __device__ __forceinline__ float slow(float a, float b) { return a / b; }
};

struct Sqrt {
  static __device__ __forceinline__ float quick(bool& sure, float x) {
    float r;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(fabsf(x)));  // so that y has the sign of x
    const float near = x * r, y = fmaf(fmaf(-near, near, x), 0.5f * r, near);
    sure &= y > 0x1p-48f;
    return y;
  }
  static __device__ __forceinline__ float slow(float x) { return sqrtf(x); }
};

// The sine, `turns` quarter turns on. The polynomials are minimax fits for |r| <= 0.8.
template <int turns> struct Wave {
  static __device__ __forceinline__ float quick(bool& sure, float x) {
    const float rounder = 0x1.8p23f + turns;  // adding it leaves a whole number in the low bits
    const float shifted = fmaf(x, 0.63661977f, rounder), quarters = shifted - rounder;
    float r = fmaf(quarters, -0x1.921fb4p0f, x);  // pi / 2, in three parts
    r = fmaf(quarters, -0x1.4442dp-24f, r);
    r = fmaf(quarters, -0x1.846988p-48f, r);
    const float s = r * r, cube = fmaf(r, s, 0.0f);  // the 0 keeps the sign of a zero's sine
    const float sine = fmaf(fmaf(fmaf(-1.9503069e-4f, s, 8.332071e-3f), s, -0.16666654f), cube, r);
    const float cosine = fmaf(fmaf(fmaf(fmaf(2.4419196e-5f, s, -1.3887194e-3f), s, 4.166664e-2f), s, -0.5f), s, 1.0f);
    const unsigned quadrant = bitcast<unsigned>(shifted);
    sure &= fabsf(x) < 0x1p16f;
    return bitcast<float>(bitcast<unsigned>(quadrant & 1 ? cosine : sine) ^ (quadrant << 30 & 0x80000000u));
  }
  static __device__ __forceinline__ float slow(float x) { return turns ? cosf(x) : sinf(x); }
};
typedef Wave<0> Sin;
typedef Wave<1> Cos;

// One element. It takes `quick` wherever it can, so that its bits do not depend on its neighbours.
template <class Op, class... T> __device__ __noinline__ float careful(T... x) {
  bool sure = true;
  const float y = Op::quick(sure, x...);
  return sure ? y : Op::slow(x...);
}

template <class Op, int N, class... T> __device__ __forceinline__ Pack<float, N> guarded(Pack<T, N>... x) {
  Pack<float, N> y;
  bool sure = true;
#pragma unroll
  for (int j = 0; j < N; ++j) y.v[j] = Op::quick(sure, x.v[j]...);
  if (!sure) {
#pragma unroll
    for (int j = 0; j < N; ++j) y.v[j] = careful<Op>(x.v[j]...);
  }
  return y;
}
