#ifdef __x86_64__
#define VECTOR_BITS 256
#define REAL_BITS 64
#define FUNCTIONS functions_avx2_f64
#include "functions_loops.h"
#endif
