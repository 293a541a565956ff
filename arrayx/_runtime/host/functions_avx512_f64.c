#ifdef __x86_64__
#define VECTOR_BITS 512
#define REAL_BITS 64
#define FUNCTIONS functions_avx512_f64
#include "functions_loops.h"
#endif
