/* The common casts of a row. NumPy takes longer to find its own function than that takes for a small array. */

#define CAST_ROW(Target, element)                                                                   \
    for (npy_intp k = 0; k < count; k++, source += step) ((Target *)target)[k] = (Target)(element); \
    return 1

#define CAST_FROM(element)                      \
    switch (to) {                               \
    case NPY_DOUBLE: CAST_ROW(double, element); \
    case NPY_FLOAT: CAST_ROW(float, element);   \
    case NPY_INT64: CAST_ROW(int64_t, element); \
    default: return 0;                          \
    }

/* Returns whether it knows the two dtypes. */
static int cast_row(char *target, int to, const char *source, int from, npy_intp step, npy_intp count) {
    switch (from) {
    case NPY_BOOL: CAST_FROM(*source != 0)
    case NPY_INT8: CAST_FROM(*(const int8_t *)source)
    case NPY_UINT8: CAST_FROM(*(const uint8_t *)source)
    case NPY_INT32: CAST_FROM(*(const int32_t *)source)
    case NPY_INT64: CAST_FROM(*(const int64_t *)source)
    case NPY_FLOAT: CAST_FROM(*(const float *)source)
    case NPY_DOUBLE: CAST_FROM(*(const double *)source)
    default: return 0;
    }
}
