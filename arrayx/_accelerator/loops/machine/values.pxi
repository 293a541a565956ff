# Values, the cells that hold them, and their objects.
#
# A number that is only passed on stays the same object, since programs ask `x is INFINITY`. So its value holds the
# object that it has come from. One that is UNBOUND holds nothing, whatever its other fields say.

cdef enum:  # the tags. Those up to FLOAT are Python's, and those from ARRAY on are references
    UNBOUND, BOOL, INT, FLOAT, FLOAT64, FLOAT32, NUMPY_INT, NUMPY_BOOL, ARRAY, OBJECT, COMPLEX, COMPLEX128, ITERATOR

cdef enum:
    MOST_AXES = 4  # of an array that the machine makes
    TYPE_COUNT = 16  # NumPy numbers its dtypes of bools, integers, floats and complex numbers from 0
    MOST_ELEMENTS = 4096  # beyond which a statement is better left to a stretch
    SIZE_CLASSES = 18
    MOST_SPARES = 8
    LAST_SINGLETON = 256  # CPython has one object for each int up to this

cdef enum:  # where the bits of `Value.seen` start, after those of the tags
    SEEN_INTEGERS = 16
    SEEN_DTYPES = 32
    SEEN_RANKS = 48

cdef list DTYPES = [np.dtype(code) for code in "?bBhHiIlLqQfdgFD"]
cdef dict TYPE_NUMBERS = {dtype.type: dtype.num for dtype in DTYPES}
cdef object NDARRAY = np.ndarray, NUMPY_INTEGER = np.int64, NUMPY_FLOAT = np.float64, NUMPY_COMPLEX = np.complex128
cdef int LONG = np.dtype(np.int64).num, UNSIGNED_LONG = np.dtype(np.uint64).num
cdef Index[<int>TYPE_COUNT] ITEMSIZE = [dtype.itemsize for dtype in DTYPES]
cdef int64_t[<int>TYPE_COUNT] LOWEST, HIGHEST  # of the integers that have no object. 0 for other dtypes
for _dtype in DTYPES:
    if _dtype.kind in "iu":
        LOWEST[_dtype.num], HIGHEST[_dtype.num] = np.iinfo(_dtype).min, min(np.iinfo(_dtype).max, INT64_MAX)

cdef frozenset ATOMS = frozenset([bool, int, float, complex, str, bytes, type(None), type(...), range, np.str_,
                                  *TYPE_NUMBERS])
cdef frozenset OWN_UFUNCS = frozenset([item for item in vars(np._core.umath).values() if type(item) is np.ufunc])

cdef Value nothing  # for an operand that an instruction does not have, and an argument that was not given

# What the machine has saved over CPython, in nanoseconds. A loop whose sum stays negative is left to CPython.
cdef int64_t gain = 0
cdef int64_t uncompilable = 0  # the instructions that native code would leave to the machine

cdef enum:
    INSTRUCTION_GAIN = 4  # once it is native code
    COMPLEX_GAIN = 25
    COPY_GAIN = 100  # for each item of a deep copy
    OBJECT_COPY_GAIN = 1500
    RECORD_GAIN = 12  # of comparing two tuples
    SQUARE_GAIN = 25
    SCALAR_GAIN = 45  # of arithmetic on NumPy's scalars
    ELEMENT_GAIN = 70
    VIEW_GAIN = 80
    NUMPY_CALL_GAIN = 400
    OBJECT_COST = 35  # of a step on a plain object, for which CPython has its own quick ways
    ATTRIBUTE_COST = 15  # of looking one up by its name
    STORE_COST = 15  # of an attribute
    METHOD_COST = 20
    INSTANCE_GAIN = 80
    OPERATOR_GAIN = 60  # of a class of the user's, or its property
    CALL_GAIN = -40
    ITERATION_GAIN = -15


cdef inline void save(int nanoseconds) noexcept:
    global gain
    gain += nanoseconds


cdef inline void work_on_objects(int steps) noexcept:
    global uncompilable
    save(-OBJECT_COST * steps)
    uncompilable += 1


cdef int refuse(str reason) except -1:
    raise Refusal(reason)


cdef inline Descr* dtype_of(int number) noexcept:
    return <Descr*>PyList_GET_ITEM(DTYPES, number)


cdef inline Array* array_of(const Value* value) noexcept:
    return <Array*>value.o


cdef inline Index size_of(const Array* array) noexcept:
    cdef Index size = 1
    cdef int axis
    for axis in range(array.nd):
        size *= array.dimensions[axis]
    return size


cdef inline Index bytes_of(Array* array) noexcept:
    return size_of(array) * ITEMSIZE[type_number(array)]


# An array that the machine has made is kept for the next, once nothing refers to it. Views are of size class 0, and
# the others have memory for the largest size of their class.

cdef PyObject* spares[MOST_AXES + 1][SIZE_CLASSES][MOST_SPARES]
cdef int spare_counts[MOST_AXES + 1][SIZE_CLASSES]


cdef inline int size_class(Index nbytes) noexcept:
    return 64 - leading_zeros((nbytes - 1) | 31)


cdef void recycle(Array* array) noexcept:
    cdef int group = 0 if array.base != NULL else size_class(bytes_of(array))
    cdef PyObject* base = array.base
    if spare_counts[array.nd][group] == MOST_SPARES:
        Py_XDECREF(<PyObject*>array)
        return
    array.base = NULL
    spares[array.nd][group][spare_counts[array.nd][group]] = <PyObject*>array
    spare_counts[array.nd][group] += 1
    Py_XDECREF(base)


cdef Array* take_spare(int ndim, int group, Descr* dtype) except NULL:
    """A new reference, to an array whose layout has yet to be set."""
    cdef Index[MOST_AXES] shape = [1, 1, 1, 1]
    cdef Array* array
    if spare_counts[ndim][group]:
        spare_counts[ndim][group] -= 1
        array = <Array*>spares[ndim][group][spare_counts[ndim][group]]
    else:
        shape[0] = (<Index>1) << group
        made = new_array(dtype_of(cnp.NPY_UBYTE), ndim, shape, NULL if group else <char*>spare_counts)
        Py_INCREF(made)
        array = <Array*><PyObject*>made
    set_dtype(array, dtype)
    return array


cdef void let_go(PyObject* held, bint is_own) noexcept:
    if is_own and references(held) == 1 and (<Array*>held).weakreflist == NULL:
        recycle(<Array*>held)
    else:
        Py_XDECREF(held)


cdef inline uint64_t bit(int place) noexcept:
    return (<uint64_t>1) << place


cdef inline int set_value(Value* target, int tag, int64_t bits, int extra, PyObject* held) noexcept:
    """With the reference. Field by field, since loading a whole value just after its parts were stored would stall."""
    cdef PyObject* old = target.held
    cdef int old_tag = target.tag, was_own = target.extra
    target.tag, target.extra, target.i, target.held = tag, extra, bits, held
    if tag == ARRAY:
        array = <Array*>held
        target.seen |= bit(SEEN_DTYPES + type_number(array)) | bit(SEEN_RANKS + min(array.nd, MOST_AXES + 1))
    else:
        target.seen |= bit(SEEN_INTEGERS + extra if tag == NUMPY_INT else tag)
    if not likely(old_tag == UNBOUND or old == NULL):
        let_go(old, old_tag == ARRAY and was_own)
    return 1


cdef inline int set_integer(Value* target, int tag, int64_t number, int extra) noexcept:
    return set_value(target, tag, number, extra, NULL)


cdef inline int set_float(Value* target, int tag, double number) noexcept:
    cdef Value bits
    bits.f = number
    return set_integer(target, tag, bits.i, 0)


cdef inline int set_own_array(Value* target, Array* array) noexcept:
    """With its reference."""
    return set_value(target, ARRAY, <int64_t><uintptr_t>array, True, <PyObject*>array)


cdef inline int set_reference(Value* target, int tag, held) noexcept:
    Py_INCREF(held)
    return set_value(target, tag, <int64_t><uintptr_t><PyObject*>held, False, <PyObject*>held)


cdef inline void release(Value* value) noexcept:
    set_integer(value, UNBOUND, 0, 0)


cdef inline PyObject* held_by(const Value* value) noexcept:
    return NULL if value.tag == UNBOUND else value.held


cdef inline Value borrowed(int tag, int64_t bits, int extra) noexcept:
    """One that is only read, and never released."""
    cdef Value value
    value.tag, value.extra, value.i = tag, extra, bits
    value.held = value.o if tag >= ARRAY else NULL
    return value


cdef inline void copy(Value* target, const Value* source) noexcept:
    Py_XINCREF(held_by(source))
    set_value(target, source.tag, source.i, source.extra, held_by(source))


cdef inline int hand_on(Value* target, Value* source) noexcept:
    """Leave the source without a value."""
    set_value(target, source.tag, source.i, source.extra, held_by(source))
    source.tag = UNBOUND
    return 1


cdef inline void put_back(Value* target, const Value* old) noexcept:
    """With its reference. The target has held it before, and so learns nothing."""
    if held_by(target) != NULL:
        release(target)
    target.tag, target.extra, target.i, target.held = old.tag, old.extra, old.i, old.held


cdef inline int load(Value* target, const char* data, int dtype) except -1:
    """An element, as the scalar that NumPy would make of it."""
    if likely(dtype == cnp.NPY_DOUBLE):
        return set_float(target, FLOAT64, (<const double*>data)[0])
    if dtype == cnp.NPY_FLOAT:
        return set_float(target, FLOAT32, (<const float*>data)[0])
    if dtype == cnp.NPY_BOOL:
        return set_integer(target, NUMPY_BOOL, data[0] != 0, 0)
    if dtype == cnp.NPY_CDOUBLE:
        return set_complex(target, COMPLEX128, (<const Complex*>data)[0])
    if not HIGHEST[dtype] or (HIGHEST[dtype] == INT64_MAX and (<const int64_t*>data)[0] < LOWEST[dtype]):
        return set_reference(target, OBJECT, new_scalar(<void*>data, dtype_of(dtype), NULL))
    cdef Index size = ITEMSIZE[dtype]
    cdef int64_t number = (
        (<const int64_t*>data)[0] if size == 8 else (<const int32_t*>data)[0] if size == 4
        else (<const int16_t*>data)[0] if size == 2 else (<const int8_t*>data)[0]
    )
    return set_integer(target, NUMPY_INT, number if LOWEST[dtype] else number & HIGHEST[dtype], dtype)


cdef inline bint is_integral(const Value* value) noexcept:
    return value.tag == INT or value.tag == NUMPY_INT or value.tag == BOOL or value.tag == NUMPY_BOOL


cdef inline bint is_number(const Value* value) noexcept:
    return UNBOUND < value.tag < ARRAY


cdef inline bint is_missing(const Value* argument) noexcept:
    """A variable that has no value is not."""
    return argument == &nothing


cdef inline bint is_none(const Value* value) noexcept:
    return value.tag == OBJECT and value.o == <PyObject*>None


cdef inline bint holds(const Value* value, kind) noexcept:
    return value.tag == OBJECT and <PyObject*>Py_TYPE(<object>value.o) == <PyObject*>kind


cdef inline double as_double(const Value* value) noexcept:
    return value.f if FLOAT <= value.tag <= FLOAT32 else <double>value.i


cdef inline bint convert(char* data, int dtype, const Value* value) noexcept:
    """Make an element of a number, if that is plain."""
    if not is_number(value):
        if dtype == cnp.NPY_DOUBLE and holds(value, float):
            (<double*>data)[0] = <object>value.o
            return True
        if dtype != cnp.NPY_CDOUBLE or not holds_complex(value):
            return False
        memcpy(data, scalar_bytes(<object>value.o), 16)  # Python's has the layout of NumPy's
    elif likely(dtype == cnp.NPY_DOUBLE):
        (<double*>data)[0] = as_double(value)
    elif dtype == cnp.NPY_CDOUBLE:
        (<double*>data)[0], (<double*>data)[1] = as_double(value), 0
    elif dtype == cnp.NPY_FLOAT and value.tag != NUMPY_INT:
        (<float*>data)[0] = <float>as_double(value)
    elif not is_integral(value):
        return False
    elif dtype == cnp.NPY_BOOL:
        data[0] = value.i != 0
    elif not HIGHEST[dtype] or not LOWEST[dtype] <= value.i <= HIGHEST[dtype]:
        return False
    elif ITEMSIZE[dtype] == 8:
        (<int64_t*>data)[0] = value.i
    elif ITEMSIZE[dtype] == 4:
        (<uint32_t*>data)[0] = <uint32_t>value.i
    elif ITEMSIZE[dtype] == 2:
        (<uint16_t*>data)[0] = <uint16_t>value.i
    else:
        (<uint8_t*>data)[0] = <uint8_t>value.i
    return True


cdef inline bint assign_element(char* data, int dtype, const Value* value) noexcept:
    """Like `convert`, but an array of integers drops the fraction of a float."""
    cdef Value whole
    if likely(not FLOAT <= value.tag <= FLOAT32 or not HIGHEST[dtype]):
        return convert(data, dtype, value)
    if not isless(libm.fabs(value.f), 1e18):
        return False
    whole = borrowed(INT, <int64_t>value.f, 0)
    return convert(data, dtype, &whole)


cdef inline bint is_plain_array(value) noexcept:
    """The flag that NumPy keeps to itself asks for a warning at a write."""
    cdef Array* array = <Array*><PyObject*>value
    if type(value) is not NDARRAY or type_number(array) >= TYPE_COUNT:
        return False
    return is_native(array) and array.flags & cnp.NPY_ARRAY_ALIGNED and array.flags >= 0


cdef inline int keep_origin(Value* number, origin) noexcept:
    """Of a number that has just been set, and so holds nothing."""
    Py_INCREF(origin)
    number.held = <PyObject*>origin
    return 1


cdef inline int unbox(Value* target, value) except -1:
    """A NaN of Python's is left to its object, since containers find it only by its identity."""
    if type(value) is float and not libm.isnan(<double>value):
        return set_float(target, FLOAT, value) and keep_origin(target, value)
    if type(value) is list or type(value) is tuple or is_users(value):
        return set_reference(target, OBJECT, value)
    return unbox_other(target, value)


cdef int unbox_other(Value* target, value) except -1:
    cdef int dtype
    cdef int64_t number = whole_number(<PyObject*>value)
    if number != INT64_MIN:
        return set_integer(target, INT, number, 0) and (0 <= number <= LAST_SINGLETON or keep_origin(target, value))
    elif type(value) is bool:
        return set_integer(target, BOOL, value is True, 0)
    elif type(value) is NUMPY_FLOAT:
        return set_float(target, FLOAT64, (<double*>scalar_bytes(value))[0]) and keep_origin(target, value)
    elif is_plain_array(value):
        return set_reference(target, ARRAY, value)
    elif type(value) is dict and "__builtins__" in <dict>value:  # which lags behind the cells of its globals
        refuse("it uses the dictionary of a module")
    elif type(value) is complex or type(value) is NUMPY_COMPLEX:
        return set_reference(target, COMPLEX if type(value) is complex else COMPLEX128, value)
    elif not is_pythons(value) and isinstance(value, cnp.generic):
        dtype = TYPE_NUMBERS.get(type(value), cnp.NPY_CDOUBLE)
        if HIGHEST[dtype] or dtype == cnp.NPY_FLOAT or dtype == cnp.NPY_BOOL:
            load(target, scalar_bytes(value), dtype)
            if is_number(target):
                return keep_origin(target, value)
    return set_reference(target, OBJECT, value)


cdef inline bint is_pythons(value) noexcept:
    """Whether it is one of the common objects that hold no other."""
    return type(value) is float or type(value) is int or type(value) is str or type(value) is complex or value is None


cdef inline object box(const Value* value):
    return <object>value.held if UNBOUND < value.tag < ITERATOR and value.held != NULL else box_number(value)


cdef object box_number(const Value* value):
    cdef double[2] element
    cdef int dtype = value.extra
    if value.tag == INT:
        return value.i
    if value.tag == FLOAT:
        return value.f
    if value.tag == FLOAT64:
        return new_float64(value.f)
    if value.tag == BOOL:
        return value.i != 0
    if not is_number(value):
        refuse("it uses a name that has no value" if value.tag == UNBOUND else "it keeps an iterator")
    if value.tag != NUMPY_INT:
        dtype = cnp.NPY_FLOAT if value.tag == FLOAT32 else cnp.NPY_BOOL
    convert(<char*>element, dtype, value)
    return new_scalar(element, dtype_of(dtype), NULL)


cdef bint is_plain(value, int depth) except -1:
    """Whether Python's and NumPy's own functions can be given it without running any code of the user's."""
    kind = type(value)
    if kind is tuple or kind is list:
        save(-PySequence_Fast_GET_SIZE(value))  # beside which a search by bisection is quick
        for item in value:
            if not is_pythons(item) and not (depth and is_plain(item, depth - 1)):
                return False
        return True
    if is_plain_array(value) or kind is NUMPY_FLOAT:
        return True
    if kind is set or kind is frozenset:
        return depth and not check_settled(value) and is_plain([*value], depth)
    if kind is slice:
        return is_plain((value.start, value.stop, value.step), 1)
    if kind is type:
        return value in ATOMS or value in (NDARRAY, list, tuple, dict)
    if isinstance(value, cnp.dtype):
        return (<cnp.dtype>value).type_num < TYPE_COUNT
    return not is_users(value) and (kind in ATOMS or (isinstance(value, cnp.ufunc) and value in OWN_UFUNCS))


cdef inline object plain(const Value* value):
    boxed = box(value)
    if value.tag == OBJECT and not is_pythons(boxed) and not is_plain(boxed, 4):
        refuse(f"it works on {described(boxed)}")
    return boxed


cdef str described(value):
    return f"an array of `{value.dtype.type.__name__}`" if type(value) is NDARRAY else f"a {type(value).__name__}"


cdef inline bint has_objects_or_text(value) noexcept:
    """Whether it is an array that may only be indexed, since its arithmetic would run Python."""
    if type(value) is not NDARRAY:
        return False
    return type_number(<Array*><PyObject*>value) in (cnp.NPY_OBJECT, cnp.NPY_STRING, cnp.NPY_UNICODE)


cdef class Cell:
    """A variable, a temporary or a constant. Instructions point straight at its value."""

    cdef Value value

    def __dealloc__(self):
        release(&self.value)

    @property
    def address(self):
        return <uintptr_t>&self.value

    def history(self):
        """The kinds of all that it has held but arrays, and the dtypes and the ranks of those."""
        cdef int k
        places = [k for k in range(1, 64) if self.value.seen & bit(k)]
        kinds = [k if k < SEEN_INTEGERS else kind_of(NUMPY_INT, k - SEEN_INTEGERS) for k in places if k < SEEN_DTYPES]
        dtypes = [k - SEEN_DTYPES for k in places if SEEN_DTYPES <= k < SEEN_RANKS]
        return kinds, dtypes, [k - SEEN_RANKS for k in places if k >= SEEN_RANKS]


cdef inline int kind_of(int tag, int extra) noexcept:
    """The type of a number, as native code has it."""
    return tag | extra << 4


@cython.final
cdef class Constant(Cell):
    cdef readonly object content

    def __cinit__(self, value):
        self.content = value
        set_reference(&self.value, OBJECT, value) if type(value) is dict else unbox(&self.value, value)


@cython.final
cdef class Global(Cell):
    """It is read from its module at its first use in a run, and written back at the end if it has been assigned."""

    cdef dict globals
    cdef readonly str name
    cdef bint is_loaded, is_assigned
    cdef int64_t noted_in  # the transaction

    cdef int fetch(self) except -1:
        cdef PyObject* found
        if self.is_loaded:
            return 0
        loaded_globals.append(self)
        self.is_loaded, found = True, PyDict_GetItemWithError(self.globals, self.name)
        if found == NULL:
            builtins = self.globals["__builtins__"]
            found = PyDict_GetItemWithError(vars(builtins) if PyModule_CheckExact(builtins) else builtins, self.name)
        return 0 if found == NULL else unbox(&self.value, <object>found)


cdef dict all_globals = {}
cdef list loaded_globals = [], assigned_globals = []
cdef uint64_t module_bits = 0  # a Bloom filter of the dictionaries that have cells


cdef inline uint64_t hash_of(PyObject* item) noexcept:
    """Of its address, below 64."""
    return <uint64_t><uintptr_t>item * 0x9E3779B97F4A7C15ULL >> 58


cpdef Global global_cell(dict globals, str name):
    global module_bits
    cdef Global cell = all_globals.get((id(globals), name))
    if cell is None:
        module_bits |= bit(hash_of(<PyObject*>globals))
        forget_attributes(EVERY_NAME)  # an object may have these globals for its attributes
        all_globals[id(globals), name] = cell = Global()
        cell.globals, cell.name = globals, name
    return cell
