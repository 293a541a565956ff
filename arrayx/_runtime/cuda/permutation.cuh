// From each matrix's row swaps to the order of its rows. One thread takes one matrix.
extern "C" __global__ void fused(const int* pivots, int* order, long long matrices, long long swaps, long long rows) {
  const long long matrix = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (matrix >= matrices) return;
  pivots += matrix * swaps;
  order += matrix * rows;
  for (int i = 0; i < rows; ++i) order[i] = i;
  for (int i = 0; i < swaps; ++i) {
    const int other = pivots[i], moved = order[other];
    order[other] = order[i];
    order[i] = moved;
  }
}
