/* Addresses do not show every overlap: one file, or one piece of shared memory, may be mapped at two places. */
#ifndef ARRAYX_MAPPINGS_H
#define ARRAYX_MAPPINGS_H

/* What has lent an array its memory. NULL if that is NumPy's or Python's own. */
static inline PyObject *lender_of(PyObject *owner) {
    while (PyArray_Check(owner) && !PyArray_CHKFLAGS((PyArrayObject *)owner, NPY_ARRAY_OWNDATA)) {
        if (!PyArray_BASE((PyArrayObject *)owner)) return owner;
        owner = PyArray_BASE((PyArrayObject *)owner);
    }
    return PyArray_Check(owner) || PyBytes_Check(owner) ? NULL : owner;
}

static inline int may_be_mapped_twice(const void *first, const void *second) {
    PyObject *one = lender_of((PyObject *)first), *other = one ? lender_of((PyObject *)second) : NULL;
    return other && other != one;
}

#endif
