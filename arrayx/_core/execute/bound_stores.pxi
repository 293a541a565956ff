# A store that is captured and planned once, and then run on one set of buffers after another.


@cython.final
cdef class BoundStore:
    """Its buffers are stand-ins that nothing else reads. The caller holds the lock, and lends them real memory."""

    def __cinit__(self, Node target not None, Node store not None):
        cdef Region region = Region.__new__(Region)
        cdef Plan plan = Plan.__new__(Plan), known
        capture_store(region, None, target, store)
        while (known := remembered_plan(region)) is None:
            learn_plan(region)
        plan.launches, plan.count, plan.outputs, plan.unstored = known.launches, known.count, (), ()
        self.region, self.plan = region, plan

    cdef void lend(self, int slot, Node buffer) noexcept:
        """For the next run. It goes by the slots alone, since the nodes would not stay in the cache."""
        (<Region>self.region).slots[slot].data = buffer.data
        (<Region>self.region).is_shared |= is_shared_on_cuda(buffer)

    cdef bint run(self, Node target) except -1:
        """False if it has compiled instead, and so may have run any Python."""
        cdef Region region = <Region>self.region
        region.target.owner, target.prefetch = target.owner, None
        try:
            return not run_plan(<Plan>self.plan, region, None)
        finally:
            region.free_temporaries()
            region.target.owner, region.is_shared = None, False
