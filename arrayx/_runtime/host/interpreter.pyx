"""The block interpreter, as Python and the core see it. `blocks.c` runs its programs."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_Occurred
from cpython.mem cimport PyMem_Calloc, PyMem_Free

from numpy import ufunc
from numpy._core import _multiarray_umath

from arrayx._config import system
from arrayx._ir import float_errors
from arrayx._ir.dtypes import ALL, QUIET
from arrayx._runtime.host.ufuncs import inner_loop


cdef extern from "lists.h":
    pass

cdef extern from "blocks.h" nogil:
    Loop find_cast(int source, int target)
    Loop find_loop(const char* op, int dtype)
    Loop find_division(const char* op, int dtype)
    const Reduction* find_reduction(const char* op, int dtype)
    Index tally_mask(Tally*, const uint8_t*, Index, int)
    void move_masked(Tally*, char*, char*, Index, int, Motion)
    void copy_strided(char*, const Index*, Index, const char*, const Index*, Index, const Index*, int, int)
    Index mask_positions(int64_t*, Index, const uint8_t*, Index, Index, Index)
    bint indices_fit(const int64_t*, Index, Index)
    void gather_shared(char* packed, const Index* packed_strides, char* spread, const Index* spread_strides,
                       const Lookup* lookups, int count, const Index* shape, int ndim, int itemsize, int threads)
    void move_indexed(char*, const Index*, char*, const Index*, const Lookup*, int, const Index*, int, int, Motion)
    uint64_t find_pattern(const Code* program, Space* space)
    int run_nest(const Code* program, Space* space, int threads)

cdef extern from "totals.h" nogil:
    int totals_at_once(const Reduction* reduction, char* results, const char* terms, Index count, Index rows,
                       Index columns)

cnp.import_array()

ctypedef int (*Unchecked)(char**, cnp.npy_intp, Routine) noexcept

cdef enum:
    COMPILED_FROM = 32  # elements; a launch on fewer costs the same either way
    # What a look in the disk cache, loading LLVM and compiling cost, in elements through one interpreted op, on each
    # of which a kernel saves about 0.15 ns.
    FIRST_LOOK_COST = 10_000_000
    LOOK_COST_PER_OP = 300_000
    LOAD_COST = 160_000_000
    COMPILE_COST = 12_000_000
    COMPILE_COST_PER_OP = 600_000
    CALL_COST = 40  # of an interpreted op, likewise
    LOOK_SHARE = 32  # so many times as much is spent before the next look
    MOST_VARIANTS = 8
    RELEASES_FROM = 100_000  # additions' worth of work, which other Python threads need not wait for

ROLES = {"load": LOAD, "store": STORE, "iota": IOTA, "assemble": ASSEMBLE}
FORMS = {"flat": FLAT, "dense": DENSE, "rows": ROWS, "row heads": ROW_HEADS, "alternate": ALTERNATE}

cdef double all_spent = 0  # on interpreting ops that a kernel could take
cdef bint is_compiling = False  # others go on interpreting meanwhile, as does a child that is forked then


@cython.final
cdef class Routine:
    """What computes one op on a block of elements."""

    def blamed_on(self, suspects):
        """Itself, now with the ops to blame for each kind of floating-point error."""
        self.suspects.ops = suspects
        return self


cdef Routine routine(Loop loop, void* data, function=None):
    if loop == NULL:
        return None
    cdef Routine made = Routine.__new__(Routine)
    made.loop, made.data, made.function, made.is_numpys = loop, data, function, type(function) is ufunc
    return made


def cast(source, target):
    return routine(find_cast(ALL.index(source), ALL.index(target)), NULL)


def own(str op, dtype):
    """Our loop for `op`, whose last input has this dtype, or None."""
    cdef Loop loop = find_loop(op.encode(), ALL.index(dtype))
    return routine(loop if loop else find_division(op.encode(), ALL.index(dtype)), NULL)


def of_ufunc(function, dtypes):
    """NumPy's inner loop for these inputs and output, or None."""
    loop, data = inner_loop(function, dtypes)
    return routine(<Loop><size_t>loop, <void*><size_t>data, function)


def of_kernel(size_t address, owner):
    """A compiled kernel, whose code `owner` keeps in memory."""
    return routine(<Loop>address, NULL, owner)


def of_python(function, dtypes):
    """A routine that calls `function` on NumPy arrays. It may raise."""
    cdef Routine made = routine(python_loop, NULL, function)
    made.data, made.dtypes, made.in_python = <void*>made, tuple(dtypes), True
    return made


cdef void python_loop(char** args, const Index* count, const Index* steps, void* data) noexcept with gil:
    """An error stays set until the nest ends, and the calls after it do nothing."""
    if not PyErr_Occurred():
        (<Unchecked><void*>call_python)(args, count[0], <Routine>data)


cdef int call_python(char** args, cnp.npy_intp length, Routine called) except -1:
    *inputs, output = [
        cnp.PyArray_SimpleNewFromData(1, &length, dtype.num, args[a]) for a, dtype in enumerate(called.dtypes)
    ]
    # It gets copies, since it might keep them for longer than the block's memory lasts.
    output[...] = QUIET.copy().run(called.function, *[x.copy() for x in inputs])
    return 0


@cython.final
cdef class SmallReducer:
    """What reduces a few terms that lie in one piece."""

    cdef int run(self, char* results, const char* terms, Index count, Index rows, Index columns) except -1:
        if totals_at_once(self.reduction, results, terms, count, rows, columns):
            raise MemoryError("no memory for the totals of a reduction")
        return 0


def small_reducer(str op, dtype):
    """None if there is no such reduction."""
    cdef SmallReducer made = SmallReducer.__new__(SmallReducer)
    made.reduction = find_reduction(op.encode(), ALL.index(dtype))
    made.suspects.ops = float_errors.suspects(op)
    return made if made.reduction else None


cdef void* zeroed(size_t count, size_t size) except NULL:
    cdef void* memory = PyMem_Calloc(count + 1, size)
    if memory == NULL:
        raise MemoryError
    return memory


@cython.final
cdef class Program:
    """The instructions of a loop nest, in the form that `_codegen/programs.py` describes.

    `compiler` gives its compiled form for a pattern of strides, in which `fusable` of its ops are kernels'.
    """

    def __cinit__(self, operands, int scalars, int registers, instructions, int widest, Py_ssize_t block, int cost,
                  bint is_copy=False, int fusable=0, compiler=None):
        cdef Code* code = &self.code
        cdef Operand* operand = <Operand*>zeroed(len(operands), sizeof(Operand))
        code.operands = operand
        cdef Instruction* instruction = <Instruction*>zeroed(len(instructions), sizeof(Instruction))
        code.instructions = instruction
        cdef Argument* argument = <Argument*>zeroed(sum([len(args) for _, args in instructions]), sizeof(Argument))
        cdef Routine called
        cdef int assemblies = 0
        self.arguments, self.routines = argument, []
        code.operand_count, code.scalar_count, code.register_count = len(operands), scalars, registers
        code.instruction_count, code.block, code.cost, code.is_copy = len(instructions), block, cost, is_copy
        code.widest, self.fusable, self.compiler, self.variants = widest, fusable, compiler, {}
        code.only_maps = all([role in ("load", "store") for role, *_ in operands])
        values = range(len(operands) + scalars + registers)
        for role, dtype, form, *reduced in operands:
            operand.role, operand.itemsize, operand.form = ROLES.get(role, REDUCE), dtype.itemsize, FORMS[form]
            if operand.role == ASSEMBLE:
                operand.terms, assemblies, code.assembles = assemblies, assemblies + 1, True
            elif operand.role == REDUCE:
                terms, term_dtype = reduced
                operand.terms = values[terms]
                operand.reduction = find_reduction(role.encode(), ALL.index(term_dtype))
                operand.suspects.ops = float_errors.suspects(role)
                if operand.reduction == NULL:
                    raise TypeError(f"{role}: expected a real dtype, got {term_dtype}")
            operand += 1
        for called, args in instructions:
            if len(args) > MOST_ARGUMENTS:
                raise ValueError(f"expected an op of fewer than {MOST_ARGUMENTS} operands on cpu, got {len(args) - 1}")
            self.routines.append(called)
            code.compiled |= not args
            self.in_python |= called.in_python
            code.calls_numpy |= called.is_numpys
            instruction[0] = Instruction(called.loop, called.data, len(args), argument, called.is_numpys,
                                         called.suspects)
            instruction += 1
            for value, dtype in args:
                argument[0] = Argument(values[value], dtype.itemsize)
                argument += 1

    def __dealloc__(self):
        PyMem_Free(<void*>self.code.operands)
        PyMem_Free(<void*>self.code.instructions)
        PyMem_Free(self.arguments)

    cdef Program variant_for(self, Space* space):
        cdef uint64_t pattern = find_pattern(&self.code, space)
        if self.latest is None or pattern != self.latest_pattern:
            self.latest, self.latest_pattern = self.variants.get(pattern), pattern
        return self.latest

    cdef Program tier_for(self, Space* space, double elements, Tier tier):
        """The compiled form, once the time spent without it would have paid for it. Until then, this one.

        None if the time has come, or that for a look in the disk cache, which costs far less.
        """
        global all_spent
        cdef Program variant = self.variant_for(space) if self.variants else None
        if variant is not None:
            return variant
        # One op alone has no temporary to spare.
        cdef double lost = (self.fusable - 1) * elements + self.fusable * CALL_COST
        cdef double own = self.spent + lost, total = all_spent + lost
        cdef double look_cost = max(LOOK_COST_PER_OP * (self.fusable + 4), LOOK_SHARE * self.spent_at_look)
        self.is_due = total >= LOAD_COST and own >= COMPILE_COST + COMPILE_COST_PER_OP * self.fusable
        self.is_due |= tier == ALWAYS
        cdef bint asks = self.is_due or (total >= FIRST_LOOK_COST and own >= look_cost)
        if not asks or tier == READY or is_compiling or len(self.variants) >= MOST_VARIANTS:
            self.spent, all_spent = own, total
            return self
        self.spent_at_look = own
        self.variant_for(space)
        return None

    cdef int compile(self) except -1:
        global is_compiling
        cdef uint64_t pattern = self.latest_pattern
        cdef bint is_due = self.is_due
        is_compiling = True
        try:
            variant = self.compiler(pattern, is_due)
            if variant is not None or is_due:
                self.variants[pattern] = variant or self
        finally:
            is_compiling = False
        return 0

    cdef int run(self, Space* space, int threads, Tier tier) except -1:
        """1 if it has done nothing, and wants to `compile` first."""
        cdef double elements = 1
        cdef int axis, status
        cdef Program chosen = self
        for axis in range(space.ndim):
            elements *= space.shape[axis]
        if self.fusable and (tier == ALWAYS or (tier != NEVER and elements >= COMPILED_FROM)):
            chosen = self.tier_for(space, elements, tier)
            if chosen is None:
                return 1
        if chosen.in_python or elements * chosen.code.cost < RELEASES_FROM:
            status = run_nest(&chosen.code, space, 1 if chosen.in_python else threads)
            if chosen.in_python and PyErr_Occurred():
                return -1
        else:
            with nogil:
                status = run_nest(&chosen.code, space, threads)
        if status:
            raise MemoryError("no memory for the interpreter's blocks")
        return 0


cdef extern from "workers.h":
    ctypedef int (*Counter)() noexcept
    void prepare_workers(Counter blas_threads, int blas_default)
    void stop_workers() noexcept
    void share(void (*task)(void* job, int part, int thread) noexcept nogil, void* job, int parts, int threads) nogil
    enum:
        MOST_THREADS

_counter, _default = system.blas_threads(_multiarray_umath.__file__)
prepare_workers(<Counter><size_t>_counter, _default)


cdef void make_call(void* job, int part, int thread) noexcept with gil:
    calls, errors = <tuple>job
    try:
        calls[part]()
    except BaseException as error:
        errors[part] = error


def call_together(tuple calls not None):
    """Each on a thread of its own, which gains if it lets go of the GIL. When all have ended, raises any error."""
    cdef int count = len(calls)
    if not 0 < count <= MOST_THREADS:
        raise ValueError(f"expected 1 to {MOST_THREADS} calls, got {count}")
    errors = [None] * count
    job = calls, errors
    with nogil:
        share(make_call, <void*>job, count, count)
    for error in errors:
        if error is not None:
            raise error


def before_fork():
    """Python warns of a fork beside other threads."""
    stop_workers()


system.register_at_fork(before=before_fork)


cdef Loop cast_loop(int source, int target) noexcept:
    return find_cast(source, target)


cdef Index count_chosen(Tally* tally, const char* mask, Index length, int threads) noexcept nogil:
    return tally_mask(tally, <const uint8_t*>mask, length, threads)


cdef void move_elements(Tally* tally, char* spread, char* packed, Index step, int itemsize,
                        Motion motion) noexcept nogil:
    move_masked(tally, spread, packed, step, itemsize, motion)


cdef void copy_elements(char* target, const Index* target_strides, const char* source, const Index* source_strides,
                        const Index* shape, int ndim, int itemsize) noexcept nogil:
    copy_strided(target, target_strides, 1, source, source_strides, 1, shape, ndim, itemsize)


cdef Index chosen_positions(int64_t* positions, Index most, const char* mask, Index length, Index first,
                            Index step) noexcept nogil:
    return mask_positions(positions, most, <const uint8_t*>mask, length, first, step)


cdef bint are_in_bounds(const int64_t* indices, Index count, Index length) noexcept nogil:
    return indices_fit(indices, count, length)


cdef void move_by_indices(char* packed, const Index* packed_strides, char* spread, const Index* spread_strides,
                          const Lookup* lookups, int count, const Index* shape, int ndim, int itemsize,
                          Motion motion) noexcept nogil:
    move_indexed(packed, packed_strides, spread, spread_strides, lookups, count, shape, ndim, itemsize, motion)


cdef void gather_on_threads(char* packed, const Index* packed_strides, char* spread, const Index* spread_strides,
                            const Lookup* lookups, int count, const Index* shape, int ndim, int itemsize,
                            int threads) noexcept nogil:
    gather_shared(packed, packed_strides, spread, spread_strides, lookups, count, shape, ndim, itemsize, threads)
