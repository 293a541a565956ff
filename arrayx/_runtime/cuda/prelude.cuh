// Shared by every generated kernel. It includes no header, so NVRTC needs no CUDA toolkit.

template <class T> struct alignas(2 * sizeof(T)) Complex { T re, im; };

// Neighbouring elements, moved with one instruction.
template <class T, int N> struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Pack { T v[N]; };

// A boolean as it lies in memory, where another library may have put any byte but 0 for true.
struct Flag {
  unsigned char byte;
  __device__ operator bool() const { return byte != 0; }
};

template <class T, int N> __device__ __forceinline__ Pack<T, N> loaded(const Pack<T, N>* from) { return *from; }
template <int N> __device__ __forceinline__ Pack<bool, N> loaded(const Pack<Flag, N>* from) {
  const Pack<Flag, N> flags = *from;
  Pack<bool, N> x;
#pragma unroll
  for (int j = 0; j < N; ++j) x.v[j] = flags.v[j];
  return x;
}

// The state of argmax and argmin.
template <class T, class I> struct Found { T value; I at; };

template <class To, class From> __device__ __forceinline__ To bitcast(From x) {
  To y;
  memcpy(&y, &x, sizeof(To));
  return y;
}

// x / length. With 32-bit indices the host supplies a multiplier and a shift that stand for the division.
__device__ __forceinline__ int quotient(int x, int length, long long multiplier, long long shift) {
  return (__umulhi(x, (unsigned)multiplier) + x) >> (int)shift;
}
__device__ __forceinline__ long long quotient(long long x, long long length, long long, long long) {
  return x / length;
}

// Whether an index lies in a span, which has its start in the high half and its length in the low one.
template <class I> __device__ __forceinline__ bool within(I i, long long span) {
  return (unsigned)i - (unsigned)(span >> 32) < (unsigned)span;
}

template <class T> __device__ __forceinline__ T exchange(T x, int distance) {
  int words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &x, sizeof(T));
#pragma unroll
  for (int w = 0; w < (sizeof(T) + 3) / 4; ++w) words[w] = __shfl_xor_sync(0xffffffffu, words[w], distance);
  memcpy(&x, words, sizeof(T));
  return x;
}

// Combine x over `lanes` threads that stand `gap` apart (both powers of two), in a fixed order.
// Every thread of the block must call this, and each gets its group's result.
template <class T, class F> __device__ __forceinline__ T across(T x, int lanes, int gap, void* room, F combine) {
  const int span = gap * lanes;
  for (int distance = gap; distance < span && distance < 32; distance *= 2) x = combine(x, exchange(x, distance));
  if (span > 32 && lanes > 1) {
    T* shared = (T*)room;
    const int step = max(gap, 32), first = (threadIdx.x & ~(span - 1)) | (threadIdx.x & (gap - 1));
    __syncthreads();
    shared[threadIdx.x] = x;
    __syncthreads();
    x = shared[first];
#pragma unroll 1
    for (int next = step; next < span; next += step) x = combine(x, shared[first + next]);
  }
  return x;
}

// What a piece of a concatenation gives outside its box.
template <class T>
__device__ __forceinline__ T zero_like(const T*) { return T{}; }
