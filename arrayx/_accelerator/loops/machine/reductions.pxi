# Reductions of small arrays, in NumPy's order of terms. Their routines take an array or a list, `axis` and `keepdims`.

cdef struct Reduction:  # over the middle axis of the array, seen as one of three axes
    Index outer, length, inner
    int ndim  # of the result
    Index[MOST_AXES] shape

cdef Index buffer_size = 0  # NumPy's, in elements


cdef int read_axes(const Value* axis, int ndim) except -1:
    """A bit for each. 0 unless they are neighbours."""
    cdef int axes = 0, own
    if is_missing(axis) or is_none(axis):
        return (1 << ndim) - 1
    if axis.tag == INT:
        return 1 << axis.i + ndim * (axis.i < 0) if -ndim <= axis.i < ndim else 0
    for item in <tuple>axis.o if holds(axis, tuple) else ():
        if type(item) is not int or not -ndim <= item < ndim:
            return 0
        own = 1 << <int>item + ndim * (<int>item < 0)
        if axes & own:
            return 0
        axes |= own
    return 0 if axes & axes + (axes & -axes) else axes


cdef bint plan_reduction(Reduction* plan, const Value* a, const Value* axis, const Value* keeps) except -1:
    cdef Array* x = array_of(a)
    cdef bint is_kept = keeps.tag == BOOL and keeps.i
    if not is_flat(a) or x.nd > MOST_AXES or flat_step(x) <= 0 or not (is_missing(keeps) or keeps.tag == BOOL):
        return False
    cdef int k, axes = read_axes(axis, x.nd)
    plan.outer, plan.length, plan.inner, plan.ndim = 1, 1, 1, 0
    for k in range(x.nd):
        if axes >> k & 1:
            plan.shape[plan.ndim], plan.length, plan.ndim = 1, plan.length * x.dimensions[k], plan.ndim + is_kept
            continue
        plan.shape[plan.ndim], plan.ndim = x.dimensions[k], plan.ndim + 1
        (&plan.outer if axes >> k else &plan.inner)[0] *= x.dimensions[k]
    return axes


cdef const Value* as_dense(Value* made, const Value* given) except NULL:
    """A copy of a small array that has gaps, in `made`. Else what was given."""
    cdef Array* x = array_of(given)
    if given.tag != ARRAY or is_flat(given) or not is_small_in_c_order(x):
        return given
    set_own_array(made, new_result(x.nd, x.dimensions, type_number(x)))
    copy_out(array_of(made).data, x, x.data, 0)
    return made


cdef bint has_negative_zero(Array* x) noexcept:
    """Of a dense array of floats."""
    cdef Index k, found = 0
    cdef bint is_single = type_number(x) == cnp.NPY_FLOAT
    for k in range(size_of(x)):
        found |= (<uint32_t*>x.data)[k] == 1U << 31 if is_single else (<uint64_t*>x.data)[k] == 1ULL << 63
    return found


cdef bint ignores_gaps(ufunc, const Reduction* plan, Array* dense) noexcept:
    """Whether an array that has gaps gives the same as its dense copy.

    NumPy makes that copy itself for the sum of all, if its buffer holds it. It may cut a last axis up otherwise.
    """
    if plan.inner > 1 or type_number(dense) < cnp.NPY_FLOAT:
        return True
    if ufunc is UFUNCS[ADD] and plan.outer == 1:
        return plan.length <= buffer_size
    return ufunc is not UFUNCS[ADD] and type_number(dense) <= cnp.NPY_DOUBLE and not has_negative_zero(dense)


cdef void add_in_order(const Reduction* plan, double* totals, const char* data, Index step) noexcept:
    cdef Index outer, k, inner, length = plan.length, columns = plan.inner
    cdef double total
    for outer in range(plan.outer):
        for inner in range(columns):
            total = 0
            for k in range(length):
                total += (<const double*>(data + (k * columns + inner) * step))[0]
            totals[inner] = total
        totals, data = totals + columns, data + length * columns * step


cdef int run_reduction(ufunc, const Reduction* plan, Value* result, Array* x) except -1:
    """A sum starts from 0, and an extreme from the first element. NumPy's loop takes the last axis all at once."""
    cdef double[2] total
    cdef int dtype = type_number(x), skipped = ufunc is not UFUNCS[ADD]
    if not cnp.NPY_BOOL < dtype <= cnp.NPY_DOUBLE and (skipped or dtype != cnp.NPY_CDOUBLE):
        return 0
    cdef const Kernel* kernel = find_kernel(ufunc, dtype, dtype, NO_TYPE)
    if kernel.loop == NULL:
        return 0
    prepare(kernel)
    save(3 * NUMPY_CALL_GAIN)
    cdef Array* made = new_result(plan.ndim, plan.shape, dtype) if plan.ndim else NULL
    cdef char* totals = made.data if plan.ndim else <char*>total
    cdef Index outer, k, step = flat_step(x), row = plan.inner * ITEMSIZE[dtype]
    cdef Index count = plan.inner if plan.inner > 1 else plan.length - skipped
    cdef Index[3] steps = [step * (plan.inner > 1), step, step * (plan.inner > 1)]
    cdef char* data[3]
    memset(totals, 0, plan.outer * row)
    if not skipped and dtype == cnp.NPY_DOUBLE and (plan.inner if plan.inner > 1 else plan.length) < 8:
        add_in_order(plan, <double*>totals, x.data, step)  # as the loop would, which takes long to call
    else:
        for outer in range(plan.outer):
            data[0] = data[2] = totals + outer * row
            memcpy(data[0], x.data + outer * plan.length * plan.inner * step, skipped * row)
            for k in range(skipped, plan.length if plan.inner > 1 else skipped + (count > 0)):
                data[1] = x.data + (outer * plan.length + k) * plan.inner * step
                kernel.loop(data, &count, steps, kernel.data)
    return set_own_array(result, made) if plan.ndim else load(result, totals, dtype)


cdef const Value* plan_dense(Reduction* plan, ufunc, Value* made, const Value** args) except? NULL:
    """What to reduce in place of the first argument, which may be in `made`. NULL if only NumPy knows the order."""
    a = as_dense(made, args[0]) if args[0].tag == ARRAY else as_array(made, args[0])
    if not plan_reduction(plan, a, args[1], args[2]):
        return NULL
    return a if args[0].tag != ARRAY or a == args[0] or ignores_gaps(ufunc, plan, array_of(a)) else NULL


cdef int reduce_by(Callee callee, Value* result, const Value** args, int count) except -1:
    """`sum`, `max` or `min`. A sum of integers has 64 bits."""
    cdef Reduction plan
    cdef Value made, widened
    made.tag = widened.tag = UNBOUND
    try:
        a = plan_dense(&plan, callee.detail, &made, args)
        if a == NULL:
            return 0
        if callee.detail is UFUNCS[ADD] and is_mask(a) and not plan.ndim:
            return count_mask(callee, result, &a, 1)
        if callee.detail is UFUNCS[ADD] and type_of(a) < cnp.NPY_FLOAT and ITEMSIZE[type_of(a)] < 8:
            a = as_type(&widened, a, UNSIGNED_LONG if HIGHEST[type_of(a)] and not LOWEST[type_of(a)] else LONG)
        return run_reduction(callee.detail, &plan, result, array_of(a))
    finally:
        release(&made)
        release(&widened)


cdef const Value* as_floats(Value* made, const Value* given) except NULL:
    """In `made`, if it is a list or has integers."""
    cdef Value listed
    listed.tag = UNBOUND
    try:
        given = as_array(&listed, given)
        if given.tag == ARRAY and type_of(given) < cnp.NPY_FLOAT and as_type(made, given, cnp.NPY_DOUBLE) == made:
            return made
        copy(made, given)
        return made
    finally:
        release(&listed)


cdef inline double* floats_of(Value* value) noexcept:
    """Of a float64, or of a new array of them."""
    return <double*>array_of(value).data if value.tag == ARRAY else &value.f


cdef int mean(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef Reduction plan
    cdef Value made, dense
    cdef Index k
    made.tag = dense.tag = UNBOUND
    try:
        a = plan_dense(&plan, UFUNCS[ADD], &dense, args)
        if a == NULL or (type_of(a) < cnp.NPY_FLOAT and size_of(array_of(a)) > buffer_size):  # which NumPy casts into
            return 0
        a = as_floats(&made, a)
        if type_of(a) != cnp.NPY_DOUBLE or not run_reduction(UFUNCS[ADD], &plan, result, array_of(a)):
            return 0
        for k in range(plan.outer * plan.inner):
            floats_of(result)[k] /= plan.length
        save(4 * NUMPY_CALL_GAIN)
        return 1
    finally:
        release(&made)
        release(&dense)


cdef int variance(Callee callee, Value* result, const Value** args, int count) except -1:
    """It takes `ddof` before `keepdims`. `callee.number` says whether to take the root."""
    cdef Reduction plan
    cdef Value made, middle, keeps
    cdef const Value* along[3]
    cdef Index k, freedom
    made.tag = middle.tag = UNBOUND
    keeps = borrowed(BOOL, not is_missing(args[1]), 0)
    along[0], along[1], along[2] = &made, args[1], &keeps
    try:
        if as_floats(&made, args[0]).tag != ARRAY or not plan_reduction(&plan, &made, args[1], args[3]):
            return 0
        if not is_missing(args[2]) and not (args[2].tag == INT and 0 <= args[2].i < plan.length):
            return 0
        if not mean(callee, &middle, along, 3) or not elementwise(UFUNCS[SUBTRACT], &made, &made, &middle):
            return 0
        if not elementwise(SQUARE, &made, &made, NULL):
            return 0
        if not run_reduction(UFUNCS[ADD], &plan, result, array_of(&made)):
            return 0
        freedom = plan.length - (0 if is_missing(args[2]) else args[2].i)
        for k in range(plan.outer * plan.inner):
            floats_of(result)[k] /= freedom
            floats_of(result)[k] = libm.sqrt(floats_of(result)[k]) if callee.number else floats_of(result)[k]
        save(16 * NUMPY_CALL_GAIN)
        return 1
    finally:
        release(&made)
        release(&middle)


cdef int norm(Callee callee, Value* result, const Value** args, int count) except -1:
    """Without an axis NumPy takes a product of a contiguous copy, and with one a sum of squares."""
    cdef Reduction plan
    cdef Value made
    cdef double total
    cdef Index k
    made.tag = UNBOUND
    try:
        a = as_floats(&made, args[0])
        if type_of(a) != cnp.NPY_DOUBLE or not plan_reduction(&plan, a, args[1], args[2]):
            return 0
        if args[1].tag == INT:
            if not elementwise(SQUARE, &made, a, NULL) or not run_reduction(UFUNCS[ADD], &plan, result, array_of(a)):
                return 0
        elif plan.ndim or plan.length < 2:
            return 0
        elif flat_step(array_of(a)) != 8 and not copy_array(&made, array_of(a), flattens=True):
            return 0
        else:
            (<Dot>dot_of(array_of(a)))(array_of(a).data, 8, array_of(a).data, 8, <char*>&total, plan.length, NULL)
            set_float(result, FLOAT64, total)
        for k in range(plan.outer * plan.inner):
            floats_of(result)[k] = libm.sqrt(floats_of(result)[k])
        save(4 * NUMPY_CALL_GAIN)
        return 1
    finally:
        release(&made)


cdef int cumsum(Callee callee, Value* result, const Value** args, int count) except -1:
    """Of a vector of float64."""
    cdef Value made, sums
    cdef Index k
    made.tag = sums.tag = UNBOUND
    try:
        a = as_array(&made, args[0])
        if not is_flat(a) or type_of(a) != cnp.NPY_DOUBLE or array_of(a).nd != 1:
            return 0
        set_own_array(&sums, new_result(1, array_of(a).dimensions, cnp.NPY_DOUBLE))
        numbers = <double*>array_of(&sums).data
        copy_row(<char*>numbers, 8, array_of(a).data, array_of(a).strides[0], length_of(a), 8)
        for k in range(1, length_of(a)):
            numbers[k] += numbers[k - 1]
        save(2 * NUMPY_CALL_GAIN)
        return hand_on(result, &sums)
    finally:
        release(&made)
