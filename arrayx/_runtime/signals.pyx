"""Steps that a signal handler must not split. Python runs handlers between bytecodes, in the main thread only."""

from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_get_thread_ident,
    PyThread_release_lock,
    PyThread_type_lock,
)

from _thread import start_new_thread
from contextvars import copy_context
from threading import main_thread

cdef extern from "Python.h":
    bint PyGC_Enable()
    bint PyGC_Disable()

cdef object MAIN_THREAD = main_thread().ident


cdef class BackgroundCall:
    cdef PyThread_type_lock running
    cdef object error

    def __cinit__(self):
        self.running = PyThread_allocate_lock()
        if self.running == NULL:
            raise MemoryError
        PyThread_acquire_lock(self.running, WAIT_LOCK)

    def __dealloc__(self):
        if self.running != NULL:
            PyThread_free_lock(self.running)

    def run(self, context, function, args):
        try:
            context.run(function, *args)
        except BaseException as error:
            self.error = error
        PyThread_release_lock(self.running)


def uninterrupted(function, *args):
    """Call `function` in another thread if this is the main one, which runs no handler while it waits."""
    cdef BackgroundCall call = BackgroundCall()
    cdef bint was_collecting = PyGC_Disable()  # a finalizer in that thread would wait for the locks of this one
    try:
        run_in_background(call, function, args)
    finally:
        if was_collecting:
            PyGC_Enable()


cdef run_in_background(BackgroundCall call, function, tuple args):
    if <unsigned long>PyThread_get_thread_ident() != MAIN_THREAD:  # so always under gevent, whose threads are not real
        function(*args)
        return
    try:
        start_new_thread(call.run, (copy_context(), function, args))
    except RuntimeError:  # the interpreter is exiting, or can start no more threads
        function(*args)
        return
    with nogil:
        PyThread_acquire_lock(call.running, WAIT_LOCK)
    if call.error is not None:
        raise call.error
