cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject

from arrayx._core.elements cimport Layout, Value, WEAK_INT, is_contiguous
from arrayx._core.graph cimport Place, Storage
from arrayx._core.python_api cimport unlikely

cdef enum:  # which part of a storage's complex elements an array sees
    WHOLE, REAL, IMAG
    SURELY_FITS = 1 << 27  # elements


@cython.final
cdef class Op:
    cdef str name
    cdef int arity
    cdef object exponent  # of a `pow` that is said in simpler ops
    cdef list rules  # by the operands' types, as digits with the last one lowest


@cython.final
cdef class Reducer:
    cdef str name, op
    cdef dict kinds  # by a bit for each axis
    cdef int[<int>WEAK_INT] terms  # the dtype in which it is computed, or NO_TYPE for the general path
    cdef list small_reducers  # for each dtype, what reduces small arrays of it, if anything does
    cdef bint locates, averages, may_warn


cdef class Array:
    cdef Storage storage
    cdef Place place
    cdef Layout layout
    cdef int code, part
    cdef bint is_committed, writable
    cdef bint as_numpy  # whether it has the semantics of `arrayx.numpy`
    cdef bint is_owner  # whether it was made with its storage, though it may see that in another order than C's
    cdef bint is_unsized  # whether it is `x[mask]`, or elementwise work on that, and has yet to learn its length
    cdef object __weakref__


cdef object numpy_array_type, numpy_scalar_type  # the subclasses in `arrayx.numpy`
cdef Op POW, WHERE, DIVIDE

# access.pxi
cdef Array new_array(Storage storage, bint committed, bint as_numpy)
cdef bint is_array(PyObject* value) noexcept
cdef Array alias_of(Array source, bint as_numpy)
cdef object as_numpy_scalar(Array x)

# order.pxi
cdef bint find_own_order(Py_ssize_t* order, const Layout* layout) noexcept
cdef object restored(result, const Py_ssize_t* order, int ndim)
cdef Array copy_in_order(Array x, int code, bint as_numpy)

# sharing.pxi
cpdef object lend(Array x)
cdef Array aliasing(cnp.ndarray values, bint committed, bint as_numpy)
cdef object own_operand(x, bint has_ours)

# errstate.pxi
cpdef bint traps_errors() except -1

# rules.pxi
cdef Op op_named(str name)

# elementwise.pxi
cdef object apply_op(Op op, PyObject** operands, int count, bint as_numpy, bint follows_operands=*, bint is_quiet=*)
cdef Array copy_of(Array x, int code, bint as_numpy)
cdef Array filled(const Py_ssize_t* shape, int ndim, Value* value, int code, Place place, bint committed,
                  bint as_numpy)

# reducing.pxi
cdef object reduce_array(Reducer reducer, Array x, axis, bint keepdims, bint as_numpy, bint is_unnamed)

# assigning.pxi
cdef bint assign(Array x, value) except -1
cdef bint apply_into(Op op, PyObject** operands, int count, Array x, bint as_numpy) except -1

# joining.pxi
cdef object join_arrays(tuple given, Py_ssize_t axis, bint stacks, bint as_numpy)
cdef object roll_array(Array x, Py_ssize_t shift, Py_ssize_t axis, bint as_numpy)

# masks.pxi
cdef int learn_length(Array x) except -1
cdef object reduce_masked(Reducer reducer, Array x, bint as_numpy)
cdef bint apply_where(Op op, PyObject** operands, int count, Array out, mask) except -1

# indexing.pxi
cdef Array flipped(Array x, axis, bint as_numpy)
cdef int plain_lengths(shape, Py_ssize_t* lengths) except -2
cdef Array reshaped(Array x, const Py_ssize_t* shape, int ndim, bint as_numpy)
cdef object reshape_array(Array x, shape, bint as_numpy)

# products.pxi
cdef object multiply_matrices(first, second, bint as_numpy, bint in_stacks=*)

# timed_calls.pxi
cdef object noting_reads(result)


cdef inline int require_length(Array x) except -1:
    """Before the first look at the layout of an array that Python has passed. Only elementwise ops can do without."""
    return learn_length(x) if unlikely(x.is_unsized) else 0


cdef inline bint keeps_order(Array x, bint as_numpy) noexcept:
    """Only NumPy's semantics give results in another order than C's."""
    return as_numpy and x.layout.ndim > 1


cdef inline bint is_dense(Array x) noexcept:
    return not x.part and is_contiguous(&x.layout)
