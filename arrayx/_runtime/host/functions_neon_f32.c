#ifdef __aarch64__
#define VECTOR_BITS 128
#define REAL_BITS 32
#define FUNCTIONS functions_neon_f32
#include "functions_loops.h"
#endif
