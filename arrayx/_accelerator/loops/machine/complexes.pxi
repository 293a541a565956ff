# Python's complex numbers and NumPy's complex128. They are objects, but a cell that alone holds one reuses it.
#
# Where a part of a result is zero or not finite, its bits depend on the version of Python, which then computes it.

cdef struct Complex:
    double real, imag


cdef inline bint holds_complex(const Value* value) noexcept:
    return value.tag == OBJECT and is_complex(<object>value.o)


cdef inline bint read_complex(Complex* z, const Value* value) noexcept:
    if holds_complex(value):
        z.real, z.imag = (<double*>scalar_bytes(<object>value.o))[0], (<double*>scalar_bytes(<object>value.o))[1]
        return is_moderate(z.real) & is_moderate(z.imag)
    z.real, z.imag = as_double(value), 0
    return INT <= value.tag <= FLOAT64 and is_exact(value) and is_moderate(z.real)


cdef inline int set_complex(Value* result, Complex z, bint is_numpys) except -1:
    cdef bint is_alike = holds_complex(result) and is_numpys_complex(result) == is_numpys
    if is_alike and references(result.o) == 1:
        (<double*>scalar_bytes(<object>result.o))[0], (<double*>scalar_bytes(<object>result.o))[1] = z.real, z.imag
        return 1
    return new_complex(result, z.real, z.imag, is_numpys)


cdef int new_complex(Value* result, double real, double imag, bint is_numpys) except -1:
    cdef double[2] parts = [real, imag]
    made = new_scalar(parts, dtype_of(cnp.NPY_CDOUBLE), NULL) if is_numpys else PyComplex_FromDoubles(real, imag)
    return set_reference(result, OBJECT, made)


cdef inline Complex product_of(Complex a, Complex b) noexcept:
    return Complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


cdef bint multiplies_plainly(kind) except -1:
    """A compiler may have fused the products of Python or of NumPy with their sums, which changes this square."""
    z = kind(0.1 + 0.1j)
    return (z * z).real == 0


cdef bint HAS_PLAIN_PRODUCTS = multiplies_plainly(complex) and multiplies_plainly(NUMPY_COMPLEX)


cdef inline int on_complexes(int operation, Value* result, const Value* a, const Value* b) except -1:
    cdef Complex x, y, z
    if not read_complex(&x, a) or not read_complex(&y, b):
        return 0
    if operation == ADD:
        z = Complex(x.real + y.real, x.imag + y.imag)
    elif operation == SUBTRACT:
        z = Complex(x.real - y.real, x.imag - y.imag)
    elif HAS_PLAIN_PRODUCTS and (operation == MULTIPLY or (operation == POWER and b.tag == INT and b.i == 2)):
        z = product_of(x, y if operation == MULTIPLY else x)
    else:
        return 0
    if z.real == 0 or z.imag == 0:
        return 0
    save(COMPLEX_GAIN)
    # Python's complex takes a float64 on its right for the float that it also is.
    return set_complex(result, z, a.tag == FLOAT64 or is_numpys_complex(a) or is_numpys_complex(b))


cdef inline bint is_moderate(double number) noexcept:
    """So that no product overflows or underflows, of which only NumPy would warn."""
    cdef Value bits
    bits.f = number
    cdef uint64_t magnitude = <uint64_t>bits.i << 1
    return magnitude == 0 or (magnitude >> 53) - (1023 - 500) < 1000


cdef inline bint is_numpys_complex(const Value* value) noexcept:
    return value.tag == OBJECT and type(<object>value.o) is NUMPY_COMPLEX


cdef int on_complex(int operation, Value* result, const Value* a) except -1:
    cdef Complex z
    if not read_complex(&z, a):
        return 0
    save(COMPLEX_GAIN)
    if operation == ABSOLUTE:
        return unbox(result, abs(<object>a.o))
    return operation == NEGATE and set_complex(result, Complex(-z.real, -z.imag), is_numpys_complex(a))


cdef int take_part(Value* result, const Value* a, bint is_real) noexcept:
    cdef Complex z
    read_complex(&z, a)
    save(COMPLEX_GAIN)
    return set_float(result, FLOAT64 if is_numpys_complex(a) else FLOAT, z.real if is_real else z.imag)


cdef int join_parts(Value* result, const Value* real, const Value* imag) except -1:
    """`complex(real, imag)`."""
    if not (INT <= real.tag <= FLOAT64 and INT <= imag.tag <= FLOAT64 and is_exact(real) and is_exact(imag)):
        return 0
    save(4 * COMPLEX_GAIN)
    return set_complex(result, Complex(as_double(real), as_double(imag)), is_numpys=False)
