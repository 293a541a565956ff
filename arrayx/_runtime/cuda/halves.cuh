// The half types. An op on them is float32's, rounded. Those here give that, or for an inexact function a neighbour
// of it, in few enough instructions for half the bytes to take half the time.

struct Float16 {
  static constexpr bool has_pairs = __CUDA_ARCH__ >= 530;  // instructions for two elements at once
  static constexpr bool is_brief = true;                   // its whole range is far inside float32's
  static constexpr unsigned one = 0x3C00;
  unsigned short bits;
  Float16() = default;
  __device__ explicit Float16(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ explicit operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
};

struct BFloat16 {
  static constexpr bool has_pairs = __CUDA_ARCH__ >= 900, is_brief = false;
  static constexpr unsigned one = 0x3F80;
  unsigned short bits;
  BFloat16() = default;
  __device__ explicit BFloat16(float x) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
#else
    const unsigned all = bitcast<unsigned>(x);
    bits = x != x ? 0x7FFF : (all + 0x7FFF + (all >> 16 & 1)) >> 16;
#endif
  }
  __device__ explicit operator float() const { return bitcast<float>((unsigned)bits << 16); }
};

// A boolean that can choose between half values without unpacking them.
struct Mask {
  unsigned short bits;
  Mask() = default;
  __device__ explicit Mask(bool x) : bits(x ? 0xFFFF : 0) {}
  __device__ operator bool() const { return bits != 0; }
};

template <class To, class From, int N> __device__ __forceinline__ Pack<To, N> converted(Pack<From, N> x) {
  Pack<To, N> y;
#pragma unroll
  for (int j = 0; j < N; ++j) y.v[j] = To(x.v[j]);
  return y;
}

// `f` on the bits of packs of 2-byte elements, two at a time.
template <class To, class F, int N, class... T> __device__ __forceinline__ Pack<To, N> on_bits(F f, Pack<T, N>... x) {
  if constexpr (N == 1) {
    return bitcast<Pack<To, 1>>(f(x.v[0].bits...));
  } else {
    Pack<unsigned, N / 2> y;
#pragma unroll
    for (int j = 0; j < N / 2; ++j) y.v[j] = f(bitcast<Pack<unsigned, N / 2>>(x).v[j]...);
    return bitcast<Pack<To, N>>(y);
  }
}

template <class H, int N> __device__ __forceinline__ Pack<H, N> narrowed(Pack<float, N> x) {
  if constexpr (N == 1 || __CUDA_ARCH__ < 800) {
    return converted<H>(x);
  } else {
    Pack<unsigned, N / 2> y;
#pragma unroll
    for (int j = 0; j < N / 2; ++j) {
      if (H::is_brief) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(y.v[j]) : "f"(x.v[2 * j + 1]), "f"(x.v[2 * j]));
      else asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(y.v[j]) : "f"(x.v[2 * j + 1]), "f"(x.v[2 * j]));
    }
    return bitcast<Pack<H, N>>(y);
  }
}

// A bfloat16 pair takes one instruction for each half. Element by element, the compiler spends two.
template <class H, int N> __device__ __forceinline__ Pack<float, N> widened(Pack<H, N> x) {
  if constexpr (N == 1 || H::is_brief) {
    return converted<float>(x);
  } else {
    Pack<unsigned, N> y;
#pragma unroll
    for (int j = 0; j < N / 2; ++j) {
      const unsigned pair = bitcast<Pack<unsigned, N / 2>>(x).v[j];
      y.v[2 * j] = pair << 16, y.v[2 * j + 1] = pair & 0xFFFF0000;
    }
    return bitcast<Pack<float, N>>(y);
  }
}

template <class H, class B, int N> __device__ __forceinline__ Pack<H, N> ones_where(Pack<B, N> x) {
  return on_bits<H>([](unsigned a) { return a & (H::one << 16 | H::one); }, converted<Mask>(x));
}

template <class H, class B, int N>
__device__ __forceinline__ Pack<H, N> chosen(Pack<B, N> condition, Pack<H, N> x, Pack<H, N> y) {
  const auto choose = [](unsigned c, unsigned a, unsigned b) { return a & c | b & ~c; };
  return on_bits<H>(choose, converted<Mask>(condition), x, y);
}

template <class H, int N> __device__ __forceinline__ Pack<H, N> negated(Pack<H, N> x) {
  return on_bits<H>([](unsigned a) { return a ^ 0x80008000; }, x);
}

template <class H, int N> __device__ __forceinline__ Pack<H, N> magnitude(Pack<H, N> x) {
  return on_bits<H>([](unsigned a) { return a & 0x7FFF7FFF; }, x);
}

// The hardware rounds these once, and so does float32 in effect, having more than twice the digits. `.rn` forbids
// contraction to an FMA.
#define PAIRED(name, Result, instruction, sign)                                                           \
  template <class H, int N> __device__ __forceinline__ Pack<Result, N> name(Pack<H, N> x, Pack<H, N> y) { \
    if constexpr (H::has_pairs) {                                                                         \
      const auto both = [](unsigned a, unsigned b) {                                                      \
        unsigned c;                                                                                       \
        if (H::is_brief) asm(instruction ".f16x2 %0, %1, %2;" : "=r"(c) : "r"(a), "r"(b));                \
        else asm(instruction ".bf16x2 %0, %1, %2;" : "=r"(c) : "r"(a), "r"(b));                           \
        return c;                                                                                         \
      };                                                                                                  \
      return on_bits<Result>(both, x, y);                                                                 \
    } else {                                                                                              \
      Pack<Result, N> z;                                                                                  \
      for (int j = 0; j < N; ++j) z.v[j] = Result(float(x.v[j]) sign float(y.v[j]));                      \
      return z;                                                                                           \
    }                                                                                                     \
  }
PAIRED(paired_add, H, "add.rn", +)
PAIRED(paired_subtract, H, "sub.rn", -)
PAIRED(paired_multiply, H, "mul.rn", *)
PAIRED(paired_equal, Mask, "set.eq.u32", ==)
PAIRED(paired_not_equal, Mask, "set.neu.u32", !=)
PAIRED(paired_less, Mask, "set.lt.u32", <)
PAIRED(paired_less_equal, Mask, "set.le.u32", <=)
PAIRED(paired_greater, Mask, "set.gt.u32", >)
PAIRED(paired_greater_equal, Mask, "set.ge.u32", >=)

template <class H, int N> __device__ __forceinline__ Pack<H, N> squared(Pack<H, N> x) { return paired_multiply(x, x); }

// The ops below have the form of those in guarded.cuh, but are only as accurate as `H` needs.
template <template <class> class Op, class H, int N, class... T>
__device__ __forceinline__ Pack<H, N> rounded(Pack<H, N> x, T... others) {
  return narrowed<H>(guarded<Op<H>>(widened(x), widened(others)...));
}

// An op with one path for every value.
template <class Op> struct Total {
  template <class... T> static __device__ __forceinline__ float quick(bool&, T... x) { return Op::slow(x...); }
};

template <int N> __device__ __forceinline__ bool any_smaller(Pack<float, N> x, float bound) {
  bool found = false;
#pragma unroll
  for (int j = 0; j < N; ++j) found |= fabsf(x.v[j]) < bound;
  return found;
}

// The reciprocal's error moves no quotient of bfloat16 values onto a tie or off one, but it must not be flushed. A
// quotient of float16 values may need a correction, unless the remainder is 0, or is NaN for a zero or an infinity.
template <class H> struct HalfDivide : Total<HalfDivide<H>> {
  static __device__ __forceinline__ float slow(float a, float b) {
    const float scale = H::is_brief ? 1 : fabsf(b) > 0x1p64f ? 0x1p-8f : fabsf(b) < 0x1p-64f ? 0x1p8f : 1;
    const float r = near_reciprocal(b * scale), near = a * scale * r, left = fmaf(-b, near, a);
    return H::is_brief && fabsf(left) > 0 ? fmaf(left, r, near) : near;
  }
};

// Most packs need none of that care: only a subnormal float16 quotient is ever corrected, and one sum shows whether
// any reciprocal was flushed.
template <class H, int N> __device__ __forceinline__ Pack<H, N> divided(Pack<H, N> x, Pack<H, N> y) {
  const Pack<float, N> a = widened(x), b = widened(y);
  Pack<float, N> near;
  float missing = -N;
#pragma unroll
  for (int j = 0; j < N; ++j) {
    const float r = near_reciprocal(b.v[j]);
    near.v[j] = a.v[j] * r, missing = fmaf(b.v[j], r, missing);
  }
  if (H::is_brief ? any_smaller(near, 0x1p-14f) : !(fabsf(missing) < 0.5f)) near = guarded<HalfDivide<H>>(a, b);
  return narrowed<H>(near);
}

// For a divisor that a whole pack has in common. Its reciprocal, worked out once in two parts, leaves a float16
// quotient two instructions. Both parts have one sign and are not 0, so that zeros and infinities come out right.
template <class H> struct HalfScale : Total<HalfScale<H>> {
  static __device__ __forceinline__ float slow(float a, float b) {
    if (!H::is_brief) return HalfDivide<H>::slow(a, b);
    const float r = near_reciprocal(b), high = r * (1 - 0x1p-21f), low = r * fmaxf(fmaf(-b, high, 1.0f), 0x1p-24f);
    return fmaf(a, high, a * low);
  }
};

// Dividing by a power of two is multiplying by another, whose bits are those of 1 less the distance from 1.
template <class H, int N> __device__ __forceinline__ Pack<H, N> scaled_down(Pack<H, N> x, Pack<H, N> scalar) {
  const unsigned bits = scalar.v[0].bits, fraction = H::is_brief ? 0x3FF : 0x7F;
  if (!(bits & fraction) && (bits & 0x7FFF) - 1 < 2 * H::one - 1) {
    Pack<H, N> inverse;
    for (int j = 0; j < N; ++j) inverse.v[j].bits = 2 * H::one - bits;
    return paired_multiply(x, inverse);
  }
  return narrowed<H>(guarded<HalfScale<H>>(widened(x), converted<float>(scalar)));  // which shows the divisors equal
}

// The hardware's own approximations. Flushing subnormals saves each three instructions.
template <class H> struct HalfSqrt : Total<HalfSqrt<H>> {
  static __device__ __forceinline__ float slow(float x) {  // it rounds correctly for every half value
    float y;
    if (H::is_brief) asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    else asm("sqrt.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
  }
};

template <class H> struct HalfLog : Total<HalfLog<H>> {
  static __device__ __forceinline__ float slow(float x) {
    float y;
    if (H::is_brief) asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    else asm("lg2.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y * 0.6931471806f;
  }
};

template <class H> struct HalfExp : Total<HalfExp<H>> {
  static __device__ __forceinline__ float slow(float x) {  // the root of a subnormal result is not flushed
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * (H::is_brief ? 1.442695041f : 0.7213475204f)));
    return H::is_brief ? y : y * y;
  }
};

// The hardware's sine is good to 2^-21 for half a turn, which is too coarse only where the angle itself will do.
template <class H, int turns> struct HalfWave : Wave<turns> {
  static __device__ __forceinline__ float quick(bool& sure, float x) {
    // The sum's last bit says whether the nearest zero of the function is an odd one.
    const float shifted = turns ? __fmaf_rd(fabsf(x), 0.31830989f, 0x1p23f) : fmaf(x, 0.31830989f, 0x1.8p23f);
    const float halves = turns ? (0x1p23f - 0.5f) - shifted : shifted - 0x1.8p23f;
    const float r = fmaf(halves, -0x1.4442d2p-23f, fmaf(halves, -0x1.921fb4p1f, turns ? -fabsf(x) : x));
    const float sine = fabsf(r) < 0x1p-6f ? r : __sinf(r);
    sure &= H::is_brief || fabsf(x) < 0x1p16f;
    return bitcast<float>(bitcast<unsigned>(sine) + (bitcast<unsigned>(shifted) << 31));
  }
};
template <class H> struct HalfSin : HalfWave<H, 0> {};
template <class H> struct HalfCos : HalfWave<H, 1> {};

template <class... T> __device__ __forceinline__ float polynomial(float x, float highest, T... lower) {
  ((highest = fmaf(highest, x, lower)), ...);
  return highest;
}

// With w = sqrt(1 - |x|), both asin(x) / x and acos(|x|) / w are smooth. The minimax fits are within 0.05 ulp of `H`.
template <class H> struct HalfAsin : Total<HalfAsin<H>> {
  static __device__ __forceinline__ float slow(float x) {
    const float w = HalfSqrt<Float16>::slow(1 - fabsf(x));
    if (!H::is_brief) return x * polynomial(w, 0.33188438f, -0.91893065f, 1.41556f, -1.3988863f, 1.5705373f);
    return x * polynomial(w, 0.19384234f, -0.67042279f, 1.2043914f, -1.445671f, 1.5609016f, -1.4138433f, 1.5707979f);
  }
};

template <class H> struct HalfAcos : Total<HalfAcos<H>> {
  static __device__ __forceinline__ float slow(float x) {
    const float ratio = polynomial(fabsf(x), 0.0081056617f, -0.034779858f, 0.084129088f, -0.21403275f, 1.5707855f);
    const float angle = HalfSqrt<Float16>::slow(1 - fabsf(x)) * ratio;
    return x < 0 ? 3.14159265f - angle : angle;
  }
};
