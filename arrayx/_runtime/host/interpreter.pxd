cimport cython
from libc.stdint cimport int64_t, intptr_t, uint8_t, uint64_t


cdef extern from "blocks.h" nogil:
    enum:
        MOST_AXES
        MOST_ARGUMENTS

    ctypedef intptr_t Index
    ctypedef void (*Loop)(char** args, const Index* count, const Index* steps, void* data) noexcept nogil

    ctypedef struct Reduction:
        pass

    enum:
        ERROR_KINDS

    ctypedef struct Blame:
        uint64_t ops[3]

    void check_errors(Blame* found, const Blame* suspects, bint is_numpys)
    void forget_errors(bint is_numpys)
    int raised_errors(bint is_numpys)

    ctypedef enum Role:
        LOAD
        STORE
        IOTA
        ASSEMBLE
        REDUCE

    ctypedef enum Form:
        FLAT
        DENSE
        ROWS
        ROW_HEADS, ALTERNATE

    ctypedef struct Operand:
        Role role
        Form form
        int itemsize, terms
        const Reduction* reduction
        Blame suspects

    ctypedef struct Argument:
        int value, itemsize

    ctypedef struct Instruction:
        Loop loop
        void* data
        int count
        const Argument* arguments
        bint is_numpys
        Blame suspects

    ctypedef struct Code "Program":
        int operand_count, scalar_count, register_count, instruction_count, widest, cost
        bint is_copy, compiled, calls_numpy, only_maps, assembles
        Index block
        const Operand* operands
        const Instruction* instructions

    enum:
        MOST_LOOKUPS
        ASSEMBLED_AXES

    ctypedef enum Motion:
        GATHER
        SCATTER

    ctypedef struct Tally:
        const uint8_t* mask

    ctypedef struct Lookup:
        const int64_t* indices
        Index length, step
        const Index* strides

    ctypedef struct Piece:
        char* data
        Index* start
        Index* end
        Index* strides

    ctypedef struct Assembly:
        int ndim, piece_count, lookup_count, itemsize
        const Index* shape
        Piece* pieces
        Lookup* lookups

    ctypedef struct LazyStore:
        int operand, errors, state
        char* marks
        Index size

    ctypedef struct Space:
        int ndim
        uint64_t reduced
        Index shape[66]
        char** data
        Index* strides
        const Assembly* assemblies
        Blame* blame
        LazyStore* lazy


cdef enum Tier:  # as `config(compile=...)` has them
    AUTO, NEVER, ALWAYS
    READY  # compiled code if there is some already


@cython.final
cdef class Routine:
    cdef Loop loop
    cdef void* data
    cdef object function
    cdef tuple dtypes
    cdef readonly bint in_python
    cdef bint is_numpys
    cdef Blame suspects


@cython.final
cdef class SmallReducer:
    cdef const Reduction* reduction
    cdef Blame suspects
    cdef int run(self, char* results, const char* terms, Index count, Index rows, Index columns) except -1


@cython.final
cdef class Program:
    cdef Code code
    cdef Argument* arguments
    cdef list routines
    cdef bint in_python
    cdef object compiler
    cdef int fusable
    cdef double spent, spent_at_look
    cdef bint is_due  # whether compiling would pay by now
    cdef dict variants
    cdef uint64_t latest_pattern
    cdef Program latest
    cdef Program variant_for(self, Space* space)
    cdef Program tier_for(self, Space* space, double elements, Tier tier)
    cdef int run(self, Space* space, int threads, Tier tier) except -1
    cdef int compile(self) except -1


cdef Loop cast_loop(int source, int target) noexcept
cdef Index count_chosen(Tally* tally, const char* mask, Index length, int threads) noexcept nogil
cdef void move_elements(Tally* tally, char* spread, char* packed, Index step, int itemsize,
                        Motion motion) noexcept nogil
cdef void copy_elements(char* target, const Index* target_strides, const char* source, const Index* source_strides,
                        const Index* shape, int ndim, int itemsize) noexcept nogil
cdef Index chosen_positions(int64_t* positions, Index most, const char* mask, Index length, Index first,
                            Index step) noexcept nogil
cdef bint are_in_bounds(const int64_t* indices, Index count, Index length) noexcept nogil
cdef void gather_on_threads(char* packed, const Index* packed_strides, char* spread, const Index* spread_strides,
                            const Lookup* lookups, int count, const Index* shape, int ndim, int itemsize,
                            int threads) noexcept nogil
cdef void move_by_indices(char* packed, const Index* packed_strides, char* spread, const Index* spread_strides,
                          const Lookup* lookups, int count, const Index* shape, int ndim, int itemsize,
                          Motion motion) noexcept nogil


cdef inline bint is_blamed(const Blame* blame) noexcept:
    return blame.ops[0] | blame.ops[1] | blame.ops[2] != 0
