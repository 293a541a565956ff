# Draws of `arrayx.random` on `cpu` with plain numbers for parameters, one element at a time. Recording them would take
# a hundred times as long as a single value does. They have the very bits of the methods in `generator.py` and of the
# formulas that those use, so each step here has the same order and the same routine.

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from libc.math cimport M_PI, exp, fabs, floor, lgamma, log, log1p, sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t

from arrayx._core.array cimport SURELY_FITS, new_array, plain_lengths
from arrayx._core.elements cimport DTYPES, FLOAT64, INT64
from arrayx._core.functions cimport Arguments, Function, bind, or_default
from arrayx._core.graph cimport HOST, Node, Storage, count_launch, default_place, storage_on
from arrayx._core.profile cimport note_library, profiling
from arrayx._core.python_api cimport uint128
from arrayx._runtime.host.interpreter cimport Index, MOST_AXES, Routine

from inspect import signature

import numpy as np

from arrayx._codegen import lowering
from arrayx._core.profile import SAMPLING
from arrayx._ir.formulas import coefficients, discrete, gamma
from arrayx._runtime.host import interpreter

cdef enum:
    DRAWN_UP_TO = 1024  # elements; a larger draw is worth fusing, unless it rejects values and so cannot be compiled
    MOST_KEYS = 4  # that one draw takes
    MOST_TERMS = 64

cdef enum Distribution:
    UNIT, UNIFORM, INTEGERS, STANDARD_NORMAL, NORMAL, LOGNORMAL, EXPONENTIAL
    GAMMA, CHISQUARE, STUDENT, BETA, BINOMIAL, POISSON  # these reject values

cdef tuple DISTRIBUTIONS = (
    "random", "uniform", "integers", "standard_normal", "normal", "lognormal", "exponential",
    "gamma", "chisquare", "standard_t", "beta", "binomial", "poisson",
)


cdef inline uint64_t threefry(uint64_t key, uint64_t counter) noexcept nogil:
    cdef uint32_t[3] keys = [key >> 32, key, (key >> 32) ^ key ^ 0x1BD11BDAU]
    cdef int[8] rotations = [13, 15, 26, 6, 17, 29, 16, 24]
    cdef uint32_t x = <uint32_t>(counter >> 32) + keys[0], y = <uint32_t>counter + keys[1]
    cdef int group, k, by
    for group in range(1, 6):
        for k in range(4):
            by = rotations[(group - 1) % 2 * 4 + k]
            x += y
            y = ((y << by) | (y >> (32 - by))) ^ x
        x += keys[group % 3]
        y += keys[(group + 1) % 3] + group
    return <uint64_t>x << 32 | y


cdef uint64_t philox(uint64_t key, uint64_t low, uint32_t high, bint second_half) noexcept nogil:
    cdef uint32_t k0 = key, k1 = key >> 32, x0 = low, x1 = low >> 32, x2 = high, x3 = 0
    cdef uint64_t first, second
    for _ in range(10):
        first, second = <uint64_t>x0 * 0xD2511F53U, <uint64_t>x2 * 0xCD9E8D57U
        x0, x1, x2, x3 = (second >> 32) ^ x1 ^ k0, second, (first >> 32) ^ x3 ^ k1, first
        k0 += 0x9E3779B9U
        k1 += 0xBB67AE85U
    return <uint64_t>x3 << 32 | x2 if second_half else <uint64_t>x1 << 32 | x0


cpdef uint64_t derived_key(bint is_philox, uint64_t key, uint64_t number) noexcept:
    """The key for a number, under Philox or else Threefry."""
    return philox(key, number, 1, second_half=False) if is_philox else threefry(key, number)


cdef inline uint64_t multiply_high(uint64_t x, uint64_t y) noexcept nogil:
    return <uint64_t>(<uint128>x * y >> 64)


cdef inline double open_unit(uint64_t word) noexcept nogil:
    return (<double><int64_t>(word >> 12) + 0.5) / <double>(1ULL << 52)


cdef inline double routine_at(Routine routine, double x) noexcept nogil:
    cdef char* args[2]
    cdef Index[2] steps = [8, 8]
    cdef Index count = 1
    args[0] = args[1] = <char*>&x
    routine.loop(args, &count, steps, routine.data)
    return x


cdef struct Polynomial:
    int count
    double[MOST_TERMS] terms


cdef inline double horner(const Polynomial* polynomial, double z) noexcept nogil:
    cdef double result = polynomial.terms[polynomial.count - 1]
    cdef int k
    for k in range(polynomial.count - 2, -1, -1):
        result = result * z + polynomial.terms[k]
    return result


cdef Polynomial polynomial_of(tuple terms) except *:
    cdef Polynomial made
    made.count = len(terms)
    if not 0 < made.count <= MOST_TERMS:
        raise ValueError(f"expected 1 to {MOST_TERMS} coefficients, got {made.count}")
    for k in range(made.count):
        made.terms[k] = terms[k]
    return made


cdef Polynomial ERFINV = polynomial_of(coefficients.ERFINV)
cdef Polynomial ERFINV_TAIL = polynomial_of(coefficients.ERFINV_TAIL)
cdef Polynomial ERFINV_FAR = polynomial_of(coefficients.ERFINV_FAR)
# A formula that loops runs on NumPy's functions, and all else on the routines of the ops.
cdef tuple TWO_DOUBLES = (DTYPES[FLOAT64],) * 2
cdef Routine NUMPY_LOG = interpreter.of_ufunc(np.log, TWO_DOUBLES), LOG = lowering.routine("log", TWO_DOUBLES)
cdef Routine NUMPY_EXP = interpreter.of_ufunc(np.exp, TWO_DOUBLES), EXP = lowering.routine("exp", TWO_DOUBLES)


cdef double normal_variate(Routine logarithm, uint64_t word) noexcept nogil:
    cdef double p = open_unit(word), w = -routine_at(logarithm, 4 * p * (1 - p)), u, ratio
    if w < 6:
        ratio = horner(&ERFINV, w - 3)
    else:
        u = routine_at(logarithm, w)
        ratio = sqrt(w) * (horner(&ERFINV_TAIL, u - 2.75) if u < 3.75 else horner(&ERFINV_FAR, u - 5.25))
    return sqrt(2) * (2 * p - 1) * ratio


cdef double gamma_variate(uint64_t key, double shape) noexcept nogil:
    cdef double d = (shape + 1 if shape < 1 else shape) - 1.0 / 3, z, u, v = 1
    cdef int k
    for k in range(1, 65):
        z = normal_variate(NUMPY_LOG, threefry(key, 2 * k))
        v = 1 + z / sqrt(9 * d)
        v = v * v * v
        u = open_unit(threefry(key, 2 * k + 1))
        # Marsaglia and Tsang's squeeze, narrowed by far more than the rounding of the test that it saves.
        if v > 0 and u < 1 - 0.0331 * (z * z) * (z * z) - 1e-12 * d:
            break
        if v > 0 and not routine_at(NUMPY_LOG, u) > 0.5 * z * z + d * (1 - v + routine_at(NUMPY_LOG, v)):
            break
    if shape >= 1:
        return d * v
    return d * v * routine_at(NUMPY_EXP, routine_at(NUMPY_LOG, open_unit(threefry(key, 0))) / fabs(shape))


cdef Polynomial STIRLING = polynomial_of(tuple(gamma.STIRLING))
cdef double ASYMPTOTIC_FROM = gamma.ASYMPTOTIC_FROM, REJECTING_FROM = discrete.REJECTING_FROM
cdef int MOST_ROUNDS = discrete.MOST_ROUNDS


# A count's weights are only compared, so the C library's functions will do for them.
cdef double log_poisson(double k, double mean) noexcept nogil:
    cdef double x = k + 1, excess = x - mean
    if x < ASYMPTOTIC_FROM:
        return k * log(mean) - mean - lgamma(x)
    return excess - k * log1p(excess / mean) - 0.5 * log(2 * M_PI * x) - horner(&STIRLING, 1 / (x * x)) / x


cdef inline double log_binomial(double k, double n, double mean) noexcept nogil:
    return log_poisson(k, mean) + log_poisson(n - k, n - mean)


cdef double inverted_count(uint64_t key, double term, double n, double scale) noexcept nogil:
    """A binomial of `n` trials with the odds `scale`, or if `n` is negative a Poisson count with that mean."""
    cdef double left = open_unit(threefry(key, 0)), following, k = 0
    while k + 1 < MOST_ROUNDS and left > term:
        following = term * ((scale if n < 0 else (n - k) * scale) / (k + 1))
        if not following > 0:
            break
        k, left, term = k + 1, left - term, following
    return k


cdef struct Hat:
    double a, b, centre, height, squeeze


cdef double accepted_count(uint64_t key, Hat hat, double mean, double n, double mode) noexcept nogil:
    """As above, a negative `n` means a Poisson count."""
    cdef double u, v, edge, weight, k = 0
    cdef int number
    for number in range(1, MOST_ROUNDS + 1):
        u, v = open_unit(threefry(key, 2 * number)) - 0.5, open_unit(threefry(key, 2 * number + 1))
        edge = 0.5 - fabs(u)
        k = floor((2 * hat.a / edge + hat.b) * u + hat.centre)
        if k < 0 or k > (1ULL << 53 if n < 0 else n):
            continue
        if edge >= 0.07 and v <= hat.squeeze:
            break
        weight = log_poisson(k, mean) if n < 0 else log_binomial(k, n, mean) - log_binomial(mode, n, mean)
        if log(v * hat.height / (hat.a / (edge * edge) + hat.b)) <= weight:
            break
    return k


cdef double poisson_variate(uint64_t key, double mean) noexcept nogil:
    if mean < REJECTING_FROM:
        return inverted_count(key, exp(-mean), -1, mean)
    cdef double b = 0.931 + 2.53 * sqrt(mean)
    cdef Hat hat = Hat(-0.059 + 0.02483 * b, b, mean + 0.43, 1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2))
    return accepted_count(key, hat, mean, -1, 0)


cdef double binomial_variate(uint64_t key, double n, double p) noexcept nogil:
    """For `p` up to a half."""
    if n * p < REJECTING_FROM:
        return inverted_count(key, exp(n * log1p(-p)), n, p / (1 - p))
    cdef double spread = sqrt(n * p * (1 - p)), b = 1.15 + 2.53 * spread
    cdef Hat hat = Hat(-0.0873 + 0.0248 * b + 0.01 * p, b, n * p + 0.5, (2.83 + 5.1 / b) * spread, 0.92 - 4.2 / b)
    return accepted_count(key, hat, n * p, n, floor((n + 1) * p))


cdef struct Sampler:
    Distribution kind
    bint is_philox
    double a, b  # the parameters, which hold integers exactly
    int key_count
    uint64_t position  # of the element
    uint64_t[MOST_KEYS] keys


cdef inline uint64_t word_of(const Sampler* d, int key) noexcept nogil:
    if d.is_philox:
        return philox(d.keys[key], d.position >> 1, 0, d.position & 1)
    return threefry(d.keys[key], d.position)


cdef inline double exponential_variate(uint64_t word) noexcept nogil:
    return -routine_at(LOG, open_unit(word))


cdef double log_gamma_variate(const Sampler* d, int key, double shape) noexcept nogil:
    cdef double logarithm = routine_at(LOG, gamma_variate(word_of(d, key), shape + 1))
    return logarithm - exponential_variate(word_of(d, key + 1)) / shape


cdef int64_t draw_integer(const Sampler* d) noexcept nogil:
    cdef uint64_t word = word_of(d, 0), count, whole
    if d.kind == BINOMIAL:
        return <int64_t>(d.a - binomial_variate(word, d.a, 1 - d.b) if d.b > 0.5 else binomial_variate(word, d.a, d.b))
    if d.kind == POISSON:
        return <int64_t>poisson_variate(word, d.a)
    count = <int64_t>d.b - <int64_t>d.a
    whole = multiply_high(word, count)
    if d.key_count == 2:
        whole += word * count + multiply_high(word_of(d, 1), count) < word * count
    return <int64_t>whole + <int64_t>d.a


cdef double draw_real(const Sampler* d) noexcept nogil:
    cdef uint64_t word = word_of(d, 0)
    if d.kind == UNIT:
        return <double><int64_t>(word >> 11) / <double>(1ULL << 53)
    if d.kind == UNIFORM:
        return <double><int64_t>(word >> 11) / <double>(1ULL << 53) * (d.b - d.a) + d.a
    if d.kind == STANDARD_NORMAL:
        return normal_variate(LOG, word)
    if d.kind == NORMAL:
        return normal_variate(LOG, word) * d.b + d.a
    if d.kind == LOGNORMAL:
        return routine_at(EXP, normal_variate(LOG, word) * d.b + d.a)
    if d.kind == EXPONENTIAL:
        return exponential_variate(word) * d.a
    if d.kind == GAMMA:
        return gamma_variate(word, d.a) * d.b
    if d.kind == CHISQUARE:
        return 2 * gamma_variate(word, d.a / 2)
    if d.kind == STUDENT:
        return normal_variate(LOG, word_of(d, 1)) * sqrt(d.a / 2 / gamma_variate(word, d.a / 2))
    return 1 / (1 + routine_at(EXP, log_gamma_variate(d, 2, d.b) - log_gamma_variate(d, 0, d.a)))


cdef int keys_needed(Distribution kind, double a, double b) noexcept:
    """How many keys a draw takes from the stream, or -1 for parameters that the method will refuse."""
    if kind == UNIFORM:
        return 1 if a <= b else -1
    if kind == INTEGERS:
        return -1 if a >= b else 1 if b - a <= 1 << 24 else 2
    if kind == NORMAL or kind == LOGNORMAL:
        return 1 if b >= 0 else -1
    if kind == CHISQUARE or kind == STUDENT:
        return -1 if a <= 0 else 1 if kind == CHISQUARE else 2
    if kind == BETA:
        return 4 if a > 0 and b > 0 else -1
    return -1 if a < 0 or b < 0 or (kind == BINOMIAL and b > 1) else 1


cdef bint read_parameter(value, bint whole, double* number) except -1:
    """False unless it is a plain number, small enough that no sum of two integers rounds."""
    cdef int overflow = 0
    if type(value) is int:
        number[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
    elif isinstance(value, float) and not whole:
        number[0] = PyFloat_AS_DOUBLE(value)
    else:
        return False
    return not overflow and fabs(number[0]) < <double>(1ULL << 52)


@cython.final
cdef class KeySequence:
    """A generator's place in its sequence of keys. `key` is None unless its algorithm is Threefry or Philox."""

    cdef public uint64_t draws
    cdef uint64_t key
    cdef bint is_known, is_philox

    def __init__(self, key, bint is_philox):
        self.key, self.is_known, self.is_philox = key or 0, key is not None, is_philox

    def advance(self):
        """The number of the next key."""
        self.draws += 1
        return self.draws - 1


cdef class Draw(Function):
    """A method of `Generator`, whose parameters are at most two numbers and then `size`."""

    cdef Distribution kind
    cdef tuple names, defaults

    def __init__(self, function):
        super().__init__(function)
        parameters = list(signature(function).parameters.values())
        names = [parameter.name for parameter in parameters]
        self.kind = <Distribution><int>DISTRIBUTIONS.index(function.__name__)
        self.names = tuple(names[1 : names.index("size") + 1])
        if len(self.names) > 3:
            raise ValueError(f"expected at most two parameters before size, got {names}")
        self.defaults = tuple([parameter.default for parameter in parameters])

    cdef object attempt(self, const Arguments* given):
        cdef Py_ssize_t[MOST_AXES] shape
        cdef PyObject* args[4]
        cdef int k, ndim = 0, last = len(self.names)
        cdef Sampler d
        if not bind(given, 1, last + 1, self.names, args) or not default_place().on_host:
            return None
        first = or_default(args[1], self.defaults[1]) if last > 1 else 0
        second = or_default(args[2], self.defaults[2]) if last > 2 else 0
        if self.kind == INTEGERS and second is None:
            first, second = 0, first
        d.kind, size = self.kind, or_default(args[last], None)
        if not read_parameter(first, d.kind == INTEGERS or d.kind == BINOMIAL, &d.a):
            return None
        if not read_parameter(second, d.kind == INTEGERS, &d.b):
            return None
        d.key_count, ndim = keys_needed(d.kind, d.a, d.b), 0 if size is None else plain_lengths(size, shape)
        if d.key_count < 0 or ndim < 0:
            return None
        cdef double count = 1
        for k in range(ndim):
            count *= max(shape[k], 0)
        cdef KeySequence stream = (<object>args[0])._stream
        if not 0 < count <= (SURELY_FITS if d.kind >= GAMMA else DRAWN_UP_TO) or stream is None or not stream.is_known:
            return None
        cdef int code = INT64 if d.kind == INTEGERS or d.kind >= BINOMIAL else FLOAT64
        cdef Storage storage = storage_on(HOST, code, shape, ndim)
        cdef Node node = storage.node
        d.is_philox, d.keys[0] = stream.is_philox, 0
        for k in range(d.key_count):
            d.keys[k] = derived_key(d.is_philox, stream.key, stream.draws + k)
        stream.draws += d.key_count
        count_launch()
        if count <= DRAWN_UP_TO:
            draw_into(&d, node.data, node.layout.size, code)
        else:
            if profiling:
                note_library(SAMPLING)
            with nogil:
                draw_into(&d, node.data, node.layout.size, code)
        return new_array(storage, committed=False, as_numpy=False)


cdef void draw_into(Sampler* d, char* data, Py_ssize_t count, int code) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        d.position = k
        if code == INT64:
            (<int64_t*>data)[k] = draw_integer(d)
        else:
            (<double*>data)[k] = draw_real(d)
