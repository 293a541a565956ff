/* MinGW links its own versions of these functions, which are neither accurate nor those that Python and NumPy call.
   So every source is compiled with jumps to the C runtime's, and the linker is told to keep the first definition. */
#define FROM_RUNTIME(name) __asm__(".text\n.globl " #name "\n" #name ": jmp *__imp_" #name "(%rip)");
#define BOTH_FROM_RUNTIME(name) FROM_RUNTIME(name) FROM_RUNTIME(name##f)

BOTH_FROM_RUNTIME(sin) BOTH_FROM_RUNTIME(cos) BOTH_FROM_RUNTIME(atan2) BOTH_FROM_RUNTIME(pow) BOTH_FROM_RUNTIME(fmod)
BOTH_FROM_RUNTIME(exp) BOTH_FROM_RUNTIME(exp2) BOTH_FROM_RUNTIME(expm1)
BOTH_FROM_RUNTIME(log) BOTH_FROM_RUNTIME(log2) BOTH_FROM_RUNTIME(log1p)
FROM_RUNTIME(tanf) FROM_RUNTIME(asinf) FROM_RUNTIME(acosf) FROM_RUNTIME(atanf) FROM_RUNTIME(sinhf) FROM_RUNTIME(coshf)
FROM_RUNTIME(log10f) FROM_RUNTIME(lgamma) FROM_RUNTIME(cexp)
