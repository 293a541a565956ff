"""Memory for machine code. It is never writable and executable at once."""

cimport cython
from libc.string cimport memcpy


cdef extern from "system.h":
    size_t page_size()
    char* map_pages(size_t length, bint huge)
    void unmap_pages(char* start, size_t length)
    bint make_executable(char* start, size_t length)


@cython.final
cdef class Executable:
    """At least `size` bytes at `address`, for as long as it lives."""

    cdef char* start
    cdef size_t length
    cdef bint is_sealed

    def __cinit__(self, unsigned int size):
        self.length = (size // page_size() + 1) * page_size()
        self.start = map_pages(self.length, False)
        if self.start == NULL:
            raise MemoryError(f"cannot allocate {size} bytes for compiled code")

    def __dealloc__(self):
        if self.start != NULL:
            unmap_pages(self.start, self.length)

    @property
    def address(self):
        return <size_t>self.start

    def seal(self, bytes image not None):
        """Fill it, once. False if the system lets this process make no memory executable."""
        if self.is_sealed or <size_t>len(image) > self.length:
            raise ValueError(f"expected one image of at most {self.length} bytes")
        self.is_sealed = True
        memcpy(self.start, <char*>image, len(image))
        return make_executable(self.start, self.length)
