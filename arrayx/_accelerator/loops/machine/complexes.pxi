# Python's complex numbers and NumPy's complex128. They are objects, but a cell that alone holds one reuses it.

cdef struct Complex:
    double real, imag


cdef inline bint holds_complex(const Value* value) noexcept:
    return value.tag == COMPLEX or value.tag == COMPLEX128


cdef inline Complex* parts_of(const Value* value) noexcept:
    return <Complex*>scalar_bytes(<object>value.o)  # Python's has the layout of NumPy's


cdef inline bint read_complex(Complex* z, const Value* value) noexcept:
    z[0] = parts_of(value)[0] if holds_complex(value) else Complex(as_double(value), 0)
    return holds_complex(value) or (INT <= value.tag <= FLOAT64 and is_exact(value))


cdef inline int set_complex(Value* result, int tag, Complex z) except -1:
    if result.tag != tag or references(result.o) != 1:
        return new_complex(result, tag, z)
    parts_of(result)[0] = z
    return 1


cdef int new_complex(Value* result, int tag, Complex z) except -1:
    made = PyComplex_FromDoubles(z.real, z.imag) if tag == COMPLEX else new_scalar(&z, dtype_of(cnp.NPY_CDOUBLE), NULL)
    return set_reference(result, tag, made)


cdef inline Complex product_of(Complex a, Complex b) noexcept:
    return Complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


cdef inline Complex square_of(Complex a, int tag) noexcept:
    """Python and NumPy give a zero other signs than the product has, each in its own way."""
    if tag == COMPLEX:
        return product_of(Complex(1, 0), product_of(a, a))
    return product_of(a, a) if a.real != 0 or a.imag != 0 else Complex(0, 0)


cdef bint computes_plainly(kind, int tag) except -1:
    """A compiler may have fused products with their sums, and a later version may have other formulas."""
    cdef Complex z, product, square
    for number in [kind(complex(real, imag)) for real in (0.1, 0.0, -0.0) for imag in (0.1, -0.7, 0.0, -0.0)]:
        z = (<Complex*>scalar_bytes(number))[0]
        product, square = product_of(z, z), square_of(z, tag)
        ours = complex(product.real, product.imag), complex(square.real, square.imag), libm.hypot(z.real, z.imag)
        if repr(ours) != repr((complex(number * number), complex(number**2), float(abs(number)))):
            return False
    return True


cdef bint is_plain_here = computes_plainly(complex, COMPLEX) and computes_plainly(NUMPY_COMPLEX, COMPLEX128)
HAS_PLAIN_FORMULAS = is_plain_here
# From 3.14 on, Python does not make a real operand complex first, so a zero in the result may have the other sign.
MIXES_MODES = repr(operator.add(complex("1-0j"), 1.0)) == "(2-0j)"


cdef inline int on_complexes(int operation, Value* result, const Value* a, const Value* b) except -1:
    # Python's complex takes a float64 on its right for the float that it also is.
    cdef int tag = COMPLEX128 if a.tag == FLOAT64 or a.tag == COMPLEX128 or b.tag == COMPLEX128 else COMPLEX
    cdef Complex x, y, z
    if not read_complex(&x, a) or not read_complex(&y, b) or not is_plain_here:
        return 0
    if operation == ADD:
        z = Complex(x.real + y.real, x.imag + y.imag)
    elif operation == SUBTRACT:
        z = Complex(x.real - y.real, x.imag - y.imag)
    elif operation == MULTIPLY:
        z = product_of(x, y)
    elif operation == POWER and b.tag == INT and b.i == 2:
        z = square_of(x, tag)
    else:
        return 0
    if not libm.isfinite(z.real) or not libm.isfinite(z.imag):
        return 0
    if (z.real == 0 or z.imag == 0) and holds_complex(a) != holds_complex(b) and operation != POWER and MIXES_MODES:
        return 0
    save(COMPLEX_GAIN)
    return set_complex(result, tag, z)


cdef inline int real_tag(const Value* z) noexcept:
    return FLOAT if z.tag == COMPLEX else FLOAT64


cdef int on_complex(int operation, Value* result, const Value* a) except -1:
    cdef Complex z = parts_of(a)[0]
    cdef double length
    save(COMPLEX_GAIN)
    if operation == ABSOLUTE and is_plain_here:
        length = libm.hypot(z.real, z.imag)
        return libm.isfinite(length) and set_float(result, real_tag(a), length)
    return operation == NEGATE and set_complex(result, a.tag, Complex(-z.real, -z.imag))


cdef int join_parts(Callee callee, Value* result, const Value** parts, int count) except -1:
    """`complex(real, imag)`."""
    cdef int k
    for k in range(2):
        if not INT <= parts[k].tag <= FLOAT64 or not is_exact(parts[k]):
            return 0
    save(4 * COMPLEX_GAIN)
    return set_complex(result, COMPLEX, Complex(as_double(parts[0]), as_double(parts[1])))


cdef int take_part(Callee callee, Value* result, const Value** args, int count) except -1:
    """Of a complex number. The detail names the part."""
    if not holds_complex(args[0]):
        return 0
    cdef Complex z = parts_of(args[0])[0]
    save(COMPLEX_GAIN if args[0].tag == COMPLEX else NUMPY_CALL_GAIN)
    cdef str name = callee.detail
    if name == "real" or name == "imag":
        return set_float(result, real_tag(args[0]), z.real if name == "real" else z.imag)
    return set_complex(result, COMPLEX if name == "python's conjugate" else args[0].tag, Complex(z.real, -z.imag))
