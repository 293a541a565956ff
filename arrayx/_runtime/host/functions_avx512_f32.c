#ifdef __x86_64__
#define VECTOR_BITS 512
#define REAL_BITS 32
#define FUNCTIONS functions_avx512_f32
#include "functions_loops.h"
#endif
