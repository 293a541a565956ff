#ifdef __aarch64__
#define VECTOR_BITS 128
#define REAL_BITS 64
#define FUNCTIONS functions_neon_f64
#include "functions_loops.h"
#endif
