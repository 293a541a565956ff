/* What the loop machine needs of C, CPython and NumPy that Cython cannot say. */
#ifndef ARRAYX_MACHINE_H
#define ARRAYX_MACHINE_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include "float_errors.h"
#include "loops.h"

/* GCC would not inline an instruction into the loop that runs them, which then takes half as long again. */
#if !SANITIZED
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#endif

typedef struct {
    int tag;
    int extra; /* the dtype's number of a NumPy integer; of an array, whether the machine has made it */
    union {
        int64_t i;
        double f;
        PyObject *o;
    };
    PyObject *held; /* the reference that it owns: `o`, or the object that a number has come from, or NULL */
    uint64_t seen; /* a bit for each kind of value that a cell has held, by which native code is specialised */
} Value;

#define likely(x) __builtin_expect(!!(x), 1)
#define type_number(array) ((array)->descr->type_num)
#define is_native(array) (PyArray_ISNBO((array)->descr->byteorder) && !PyDataType_METADATA((array)->descr))
#define dot_of(array) (PyDataType_GetArrFuncs((array)->descr)->dotfunc)
#define is_method_descriptor(o) (Py_TYPE(o)->tp_flags & Py_TPFLAGS_METHOD_DESCRIPTOR)
#define has_dictionary(o) (Py_TYPE(o)->tp_dictoffset != 0)
#define version_of(kind) (((PyTypeObject *)(kind))->tp_version_tag) /* 0 once the class has been changed */
#define has_generic_get(kind) (((PyTypeObject *)(kind))->tp_getattro == PyObject_GenericGetAttr)
#define has_generic_set(kind) (((PyTypeObject *)(kind))->tp_setattro == PyObject_GenericSetAttr)
#define is_users(o) (Py_TYPE(o)->tp_flags & Py_TPFLAGS_HEAPTYPE)
#define compares_as_object(o) (Py_TYPE(o)->tp_richcompare == PyBaseObject_Type.tp_richcompare)
#define hashes_as_object(o) (Py_TYPE(o)->tp_hash == PyBaseObject_Type.tp_hash)
#define has_member(kind, name) (_PyType_Lookup((PyTypeObject *)(kind), (name)) != NULL)
#define double_in(o) PyFloat_AS_DOUBLE(o) /* NumPy's float64 is a subclass */
#define scalar_bytes(o) ((char *)&PyArrayScalar_VAL((o), Double))

static inline int is_moderate(double x) { return isgreater(fabs(x), 1e-100) && isless(fabs(x), 1e100); }

/* What `x * x` lacks, exactly, by Dekker's product. */
static inline double error_of_square(double x) {
    const double scaled = x * 134217729.0, high = scaled - (scaled - x), low = x - high;
    return ((high * high - x * x) + 2 * high * low) + low * low;
}

/* `pow(x, 2)` need not be `x * x`. But glibc's errs by under 0.533 ulp here, so it is unless the square is near a tie. */
static inline int squares_plainly(double x) {
#ifdef __GLIBC__
    return is_moderate(x) && x * x + 1.08 * error_of_square(x) == x * x;
#else
    return 0;
#endif
}

/* `math.hypot`, or NaN near a tie. Python's corrects its root by one step too, and so elsewhere is correctly rounded. */
static inline __attribute__((always_inline)) double corrected_hypot(double x, double y, double (*error_of)(double)) {
    if (!is_moderate(x) || !is_moderate(y)) return NAN;
    const double large = fabs(x) > fabs(y) ? fabs(x) : fabs(y), small = fabs(x) < fabs(y) ? fabs(x) : fabs(y);
    const double sum = large * large + small * small, root = sqrt(sum);
    const double lost = (large * large - sum) + small * small + error_of(large) + error_of(small);
    const double step = ((sum - root * root) - error_of(root) + lost) / (2 * root);
    return root + step * 1.001 == root + step * 0.999 ? root + step : NAN;
}

#ifdef HAS_FMA
WITH_FMA static inline double fused_error_of_square(double x) { return __builtin_fma(x, x, -(x * x)); }
WITH_FMA static double fused_hypot(double x, double y) { return corrected_hypot(x, y, fused_error_of_square); }
#define plain_hypot(x, y) (HAS_FMA ? fused_hypot(x, y) : corrected_hypot(x, y, error_of_square))
#else
#define plain_hypot(x, y) corrected_hypot(x, y, error_of_square)
#endif

/* In the order of `OPERATION_NAMES`, up to the comparisons. */
static PyObject *power(PyObject *a, PyObject *b) { return PyNumber_Power(a, b, Py_None); }
static inline PyObject *apply_operator(int operation, PyObject *a, PyObject *b) {
    static const binaryfunc functions[] = {
        PyNumber_Add, PyNumber_Subtract, PyNumber_Multiply, PyNumber_TrueDivide, PyNumber_FloorDivide, PyNumber_Remainder,
        power, PyNumber_Lshift, PyNumber_Rshift, PyNumber_And, PyNumber_Or, PyNumber_Xor, PyNumber_MatrixMultiply,
    };
    static const int comparisons[] = {Py_EQ, Py_NE, Py_LT, Py_LE, Py_GT, Py_GE};
    const int count = sizeof functions / sizeof *functions;
    return operation < count ? functions[operation](a, b) : PyObject_RichCompare(a, b, comparisons[operation - count]);
}

/* The least number stands for what is no int, or is too large. */
static inline int64_t whole_number(PyObject *o) {
    if (!PyLong_CheckExact(o)) return INT64_MIN;
#if PY_VERSION_HEX >= 0x030C0000
    if (PyUnstable_Long_IsCompact((PyLongObject *)o)) return PyUnstable_Long_CompactValue((PyLongObject *)o);
#else
    if (Py_ABS(Py_SIZE(o)) < 2) return Py_SIZE(o) * (int64_t)((PyLongObject *)o)->ob_digit[0];
#endif
    int overflow;
    const int64_t number = PyLong_AsLongLongAndOverflow(o, &overflow);
    return overflow ? INT64_MIN : number;
}

static inline PyObject *new_array(PyArray_Descr *dtype, int ndim, npy_intp *shape, char *data) {
    return PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(dtype), ndim, shape, NULL, data, 0, NULL);
}

static inline PyObject *new_float64(double number) {
    PyObject *made = PyArrayScalar_New(Double);
    if (made) PyArrayScalar_ASSIGN(made, Double, number);
    return made;
}

/* `object.__new__`, without its look at the arguments. */
static inline PyObject *new_object(PyObject *kind, PyObject *no_arguments) {
    return PyBaseObject_Type.tp_new((PyTypeObject *)kind, no_arguments, NULL);
}

#define is_subclass(kind, base) PyType_IsSubtype((PyTypeObject *)(kind), (PyTypeObject *)(base))

static inline void set_dtype(PyArrayObject_fields *array, PyArray_Descr *dtype) {
    if (array->descr != dtype) Py_SETREF(array->descr, (PyArray_Descr *)Py_NewRef(dtype));
}

/* As numpy/random/bitgen.h has it. */
typedef struct {
    void *state;
    uint64_t (*next_uint64)(void *);
    uint32_t (*next_uint32)(void *);
    double (*next_double)(void *);
} BitGenerator;

/* In the order of `FIELD_NAMES`. */
static const size_t FIELD_OFFSETS[] = {
    offsetof(Value, tag), offsetof(Value, extra), offsetof(Value, i), offsetof(Value, held),
    offsetof(PyArrayObject_fields, data), offsetof(PyArrayObject_fields, nd),
    offsetof(PyArrayObject_fields, dimensions), offsetof(PyArrayObject_fields, strides),
    offsetof(PyArrayObject_fields, descr), offsetof(PyArray_Descr, type_num),
    offsetof(PyObject, ob_type), offsetof(PyVarObject, ob_size), offsetof(PyListObject, ob_item),
    offsetof(PyTupleObject, ob_item), offsetof(PyFloatObject, ob_fval), offsetof(PyTypeObject, tp_version_tag),
    offsetof(PyArrayObject_fields, flags), offsetof(PyFunctionObject, func_code), offsetof(PyFunctionObject, func_globals),
};

/* Or any other subclass that is still a sequence as a tuple is. */
static inline int is_named_tuple(PyObject *o) {
    return PyTuple_Check(o) && Py_TYPE(o)->tp_iter == PyTuple_Type.tp_iter &&
           Py_TYPE(o)->tp_as_sequence->sq_length == PyTuple_Type.tp_as_sequence->sq_length;
}

#endif
