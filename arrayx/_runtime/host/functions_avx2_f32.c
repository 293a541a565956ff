#ifdef __x86_64__
#define VECTOR_BITS 256
#define REAL_BITS 32
#define FUNCTIONS functions_avx2_f32
#include "functions_loops.h"
#endif
