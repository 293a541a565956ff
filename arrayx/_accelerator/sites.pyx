"""What instrumented code asks before a statement: whether compiled code has done it. It needs nothing of NumPy's.

`instrumenting.py` shows the code that asks. Its questions are operators, and no calls, because CPython runs signal
handlers and other threads after a call. So nothing comes between a stretch and the binding of its names.
"""

cimport cython
from cpython.contextvars cimport PyContextVar_Reset, PyContextVar_Set, get_value
from cpython.exc cimport PyErr_Clear
from cpython.object cimport PyObject, PyTypeObject, Py_TYPE
from cpython.ref cimport Py_INCREF
from cpython.sequence cimport PySequence_GetItem
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport strcmp, strncmp

import sys
import warnings
from _weakref import getweakrefcount
from collections import _tuplegetter
from gc import get_referents
from itertools import combinations, combinations_with_replacement, islice, permutations, product
from types import (
    CellType, FunctionType, GenericAlias, GetSetDescriptorType, MemberDescriptorType, ModuleType, UnionType,
)

from arrayx._accelerator.failures import Refusal, is_alone


cdef extern from "system.h" nogil:
    void sleep_for(double seconds)

cdef extern from "<fenv.h>":
    enum:
        FE_DIVBYZERO, FE_OVERFLOW, FE_UNDERFLOW, FE_INVALID

cdef extern from *:
    """
    static int is_traced(void) { return PyThreadState_Get()->c_tracefunc || PyThreadState_Get()->c_profilefunc; }
    #define has_plain_attributes(o) (Py_TYPE(o)->tp_getattro == PyObject_GenericGetAttr)
    #define is_descriptor(o) (Py_TYPE(o)->tp_descr_get || Py_TYPE(o)->tp_descr_set)
    #define is_data_descriptor(o) (Py_TYPE(o)->tp_descr_set != NULL)
    #define own_exception() (PyThreadState_Get()->exc_info->exc_value)
    """
    bint is_traced()
    bint PyGC_Disable()
    bint PyGC_Enable()
    PyObject* own_exception()
    void PyErr_SetHandledException(PyObject* error)
    bint PyType_Check(value)
    bint PySeqIter_Check(value)
    Py_ssize_t length_or_error "PySequence_Size"(value)
    Py_ssize_t references "Py_REFCNT"(PyObject* value)
    bint has_plain_attributes(value)
    bint is_descriptor(value)
    bint is_data_descriptor(value)
    object PyObject_GenericGetDict(value, void* context)
    PyObject* find_member "_PyType_Lookup"(PyTypeObject* kind, name)
    PyObject* running_frame "(PyObject*)PyEval_GetFrame"()
    PyObject* PyEval_GetGlobals()
    PyObject* PyEval_GetLocals() except NULL
    PyObject* PyFunction_GetCode(function) except NULL
    void PyType_Modified(type kind)

FLOATING_ERRORS = {"divide": FE_DIVBYZERO, "over": FE_OVERFLOW, "under": FE_UNDERFLOW, "invalid": FE_INVALID}
DONE = object()  # the value of a statement whose stretch has written to its target

cdef object compiler = None
cdef dict modules = sys.modules
cdef bint eager = False, has_stopped = False


def connect(new_compiler):
    global compiler
    compiler = new_compiler


def _ask(str hook, *args):
    """None if the program has used so much of the stack that there is no room for the question."""
    try:
        return getattr(compiler, hook)(*args)
    except RecursionError:
        return None


cdef inline void restore_exception(PyObject* handled) noexcept:
    """Cython's `try` leaves a generator handling the exception that only its caller was."""
    if own_exception() != handled:
        PyErr_SetHandledException(handled)


def set_eager(bint eagerly):
    """Whether a site goes to the compiler at once, and all that can be compiled is, however little it gains."""
    global eager
    eager = eagerly


def is_eager():
    return eager


def stop():
    """Leave everything to CPython from now on."""
    global has_stopped, policy
    has_stopped, policy = True, None  # whose filters may name the program's classes


include "policies.pxi"
include "members.pxi"
include "definitions.pxi"


cdef class Stretch:
    """Compiled code for some statements, each of which has one of the `sites`.

    `function(watched, globals, arguments)` returns a value for each. Or it returns None or raises, and CPython can then
    do them all, under any policy up to its `strictness`. It `computes` if it has NumPy do arithmetic. With a `replay`,
    one more value is None, or the arguments with which that gives the warnings of a write that has been made.
    """

    cdef readonly object function, key
    cdef readonly tuple sites
    cdef object replay
    cdef int strictness
    cdef bint computes

    def __init__(self, function, tuple sites not None, key, *, int strictness, bint computes, replay=None):
        self.replay = replay
        self.function, self.sites, self.key, self.strictness, self.computes = function, sites, key, strictness, computes

    cdef tuple run(self, args):
        cdef Policy policy = present_policy()
        if policy.strictness > self.strictness:
            return None
        if not self.computes:
            return self.function(policy.watched, <object>PyEval_GetGlobals(), args)
        token = policy.enter()
        try:
            return self.function(policy.watched, <object>PyEval_GetGlobals(), args)
        finally:
            policy.leave(token)


@cython.final
@cython.no_gc
@cython.freelist(32)
cdef class Handover:
    """The value for a statement that has been done."""

    cdef object frame, value
    cdef Handover below  # the next one, or one for another frame whose handover has run a finalizer


@cython.final
cdef class Raising:
    """In place of a value."""

    cdef object error

    def __cinit__(self, error):
        self.error = error


include "meters.pxi"


class Site(Meter):
    """A statement or an expression of the user's that may work on arrays.

    One that has shown itself to be quick switches itself off. CPython reads a slot in a few nanoseconds.
    """

    __slots__ = ("on",)
    Unbound = NameError


include "groups.pxi"
include "cursors.pxi"
include "loop_sites.pxi"
