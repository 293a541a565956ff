/* The dtypes as C types, and lists of them for macros to go through. */
#ifndef ARRAYX_TYPES_H
#define ARRAYX_TYPES_H

#include <stdint.h>

typedef uint8_t b8; /* any byte but 0 is true */
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef float f32;
typedef double f64;
typedef struct { f32 re, im; } c64;
typedef struct { f64 re, im; } c128;
typedef struct { u16 bits; } f16;
typedef struct { u16 bits; } bf16;

#define INTEGERS(X) X(i8) X(i16) X(i32) X(i64) X(u8) X(u16) X(u32) X(u64)
#define FLOATS(X) X(f32) X(f64)
#define COMPLEXES(X) X(c64) X(c128)
#define HALVES(X) X(f16) X(bf16)
#define DTYPES(X) X(b8) INTEGERS(X) FLOATS(X) COMPLEXES(X) HALVES(X)

#define NUMBER(T) T##_number,
enum { DTYPES(NUMBER) DTYPE_COUNT };
#undef NUMBER

/* Runs `call` with `size` a constant, so that copying an element is one instruction. */
#define BY_SIZE(itemsize, call)                      \
    switch (itemsize) {                              \
    case 1: { enum { size = 1 }; call; break; }      \
    case 2: { enum { size = 2 }; call; break; }      \
    case 4: { enum { size = 4 }; call; break; }      \
    case 8: { enum { size = 8 }; call; break; }      \
    default: { enum { size = 16 }; call; break; }    \
    }
#define ALWAYS_INLINE static inline __attribute__((always_inline))

#endif
