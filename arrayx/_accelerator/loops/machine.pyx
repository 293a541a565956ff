"""The loop machine: it runs the user's loops on numbers that have no objects, and on arrays that it reuses.

It runs no code of the user's but what it has assembled itself. Iterations of the outermost loop run in transactions.
Whatever the machine does not know, and any error or warning, undoes one, and CPython then runs its first iteration.
Native code, from `lowering/`, works on the same cells. If a guard of it fails, the machine does the transaction again.
"""

cimport cython
cimport numpy as cnp
from cpython.complex cimport PyComplex_FromDoubles
from cpython.contextvars cimport PyContextVar_Set
from cpython.dict cimport PyDict_Copy, PyDict_GetItem, PyDict_GetItemWithError
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE, PyList_New
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cpython.object cimport PyObject, PyObject_IsTrue, Py_TYPE
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF, Py_XDECREF, Py_XINCREF
from cpython.sequence cimport PySequence_Fast_GET_ITEM, PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from cpython.slice cimport PySlice_AdjustIndices
from cpython.tuple cimport PyTuple_New
from cpython.version cimport PY_VERSION_HEX
from libc cimport math as libm
from libc.stdint cimport (
    INT64_MAX, INT64_MIN, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t,
)
from libc.string cimport memchr, memcpy, memmove, memset

from arrayx._accelerator.sites cimport (
    Cursor, Policy, attribute, is_computed, may_finalize, member, nanoseconds, present_policy, watches_endings,
)

import operator
from abc import ABCMeta
from collections import Counter, _tuplegetter, defaultdict, deque
from itertools import islice
from math import hypot
from sys import intern
from types import MemberDescriptorType

import numpy as np

from arrayx._accelerator.failures import Miss, Refusal, TooLarge, is_alone, is_from_signal
from arrayx._accelerator.sites import DONE

cnp.import_array()

ctypedef Py_ssize_t Index
ctypedef void (*Loop)(char** args, const Index* count, const Index* steps, void* data) noexcept
# The machine's own way to do a function. It returns 0, having changed nothing, for what it leaves to that function.
ctypedef int (*Routine)(Callee callee, Value* result, const Value** args, int count) except -1

cdef extern from "numpy/arrayscalars.h":
    pass

cdef extern from "machine.h":
    ctypedef struct Value:
        int tag, extra
        int64_t i
        double f
        PyObject* o
        PyObject* held
        uint64_t seen

    ctypedef struct Descr "PyArray_Descr":
        pass

    ctypedef struct Array "PyArrayObject_fields":
        char* data
        int nd, flags
        Index* dimensions
        Index* strides
        PyObject* base
        PyObject* weakreflist
        Descr* descr

    ctypedef struct BitGenerator:
        void* state
        uint32_t (*next_uint32)(void*) noexcept
        double (*next_double)(void*) noexcept

    enum:
        CO_GENERATOR
        ERROR_FLAGS
        INVALID_FLAG "FE_INVALID"
    const size_t* FIELD_OFFSETS
    int fetestexcept(int flags)
    int arithmetic_errors(int flags)
    bint squares_plainly(double x)
    double plain_hypot(double x, double y)
    int64_t whole_number(PyObject* item)
    int PyUnicode_Compare(PyObject* a, PyObject* b)
    bint PySequence_Check(value)
    bint PyObject_CheckBuffer(value)
    object apply_operator(int operation, a, b)
    PyObject* PyFunction_GET_CODE(function)
    PyObject* PyFunction_GET_GLOBALS(function)
    PyObject* PyFunction_GET_CLOSURE(function)
    PyObject* PyFunction_GET_DEFAULTS(function)
    PyObject* PyFunction_GET_KW_DEFAULTS(function)
    PyObject* PyCFunction_GET_SELF(function)
    PyObject* PyCell_GET(cell)
    PyObject* PyMethod_GET_SELF(method)
    PyObject* PyMethod_GET_FUNCTION(method)
    bint PyFunction_Check(value)
    bint PyMethod_Check(value)
    bint PyCFunction_Check(value)
    bint PyModule_CheckExact(value)
    object PyObject_GenericGetAttr(value, name)
    int PyObject_GenericSetAttr(owner, name, value) except -1
    object PyObject_Vectorcall(function, PyObject** args, size_t positional, PyObject* keywords)
    bint PyGC_Disable()
    bint PyGC_Enable()
    int feclearexcept(int flags)
    bint likely(bint x)
    bint isless(double a, double b)
    bint islessequal(double a, double b)
    bint add_overflows "__builtin_add_overflow"(int64_t a, int64_t b, int64_t* result)
    bint subtract_overflows "__builtin_sub_overflow"(int64_t a, int64_t b, int64_t* result)
    bint multiply_overflows "__builtin_mul_overflow"(int64_t a, int64_t b, int64_t* result)
    int leading_zeros "__builtin_clzll"(uint64_t x)
    Index references "Py_REFCNT"(PyObject* value)
    int type_number(Array* array)
    bint is_native(Array* array)
    void* dot_of(Array* array)
    bint is_method_descriptor(value)
    bint has_dictionary(value)
    unsigned int version_of(kind)
    bint has_generic_get(kind)
    bint has_generic_set(kind)
    bint is_users(value)
    bint compares_as_object(value)
    bint hashes_as_object(value)
    bint has_member(kind, name)
    double double_in(PyObject* number)
    bint is_named_tuple(value)
    char* scalar_bytes(scalar)
    object new_array(Descr* dtype, int ndim, Index* shape, char* data)
    object new_object(kind, tuple no_arguments)
    bint is_subclass(kind, base)
    object new_float64(double number)
    void set_dtype(Array* array, Descr* dtype)
    object new_scalar "PyArray_Scalar"(void* data, Descr* dtype, PyObject* base)
    object matrix_product "PyArray_MatrixProduct2"(PyObject* a, PyObject* b, void* out)
    object tuple_of "PyArray_IntTupleFromIntp"(int count, const Index* numbers)
    int copy_object "PyArray_CopyObject"(cnp.PyArrayObject* target, source) except -1
    int set_base "PyArray_SetBaseObject"(cnp.PyArrayObject* array, PyObject* base) except -1
    void update_flags "PyArray_UpdateFlags"(cnp.PyArrayObject* array, int flags)

cdef extern from "mappings.h":
    bint may_be_mapped_twice(const void* first, const void* second)

cdef extern from "places.h":
    enum:
        FIRST_ITEM_PLACE, FIRST_SLOT_PLACE
    PyObject** attribute_values(owner)
    PyObject** attributes_to_read(owner)
    Index count_shared_keys(owner)
    int shared_place(owner, name)
    int slot_place(owner, descriptor)
    PyObject* own_dictionary(owner)
    PyObject* read_place(owner, int64_t version, int64_t place)

cdef object NO_VALUE = DONE
cdef int64_t run_number = 0
cdef object natives = None  # `natives.py`, which decides what the machine then remembers


def connect(module):
    global natives
    natives = module


def forget():
    """Let go of the program's modules and functions."""
    global culprit, last_resumed
    all_globals.clear()
    assembled.clear()
    ripe_functions.clear()
    culprit = last_resumed = None


include "machine/values.pxi"
include "machine/journal.pxi"
include "machine/scalars.pxi"
include "machine/complexes.pxi"
include "machine/kernels.pxi"
include "machine/arrays.pxi"
include "machine/casts.pxi"
include "machine/products.pxi"
include "machine/reductions.pxi"
include "machine/indexing.pxi"
include "machine/gathering.pxi"
include "machine/creating.pxi"
include "machine/searching.pxi"
include "machine/classes.pxi"
include "machine/objects.pxi"
include "machine/attributes.pxi"
include "machine/builtins.pxi"
include "machine/containers.pxi"
include "machine/copying.pxi"
include "machine/heaps.pxi"
include "machine/sets.pxi"
include "machine/draws.pxi"
include "machine/sampling.pxi"
include "machine/calls.pxi"
include "machine/functions.pxi"
include "machine/printing.pxi"
include "machine/instructions.pxi"
include "machine/generators.pxi"
include "machine/native.pxi"
include "machine/routines.pxi"
include "machine/running.pxi"
include "machine/passages.pxi"
