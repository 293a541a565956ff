# Chains of launches that each take one block, such as the thin writes at a grid's edges. One kernel can run them in
# turn, with a barrier between, in less time than the GPU takes to start each. It has the same code, so no bit can
# differ. `loading.py` compiles it beside the program, for a chain that keeps coming back.

cdef enum:
    CHAIN_BYTES = 4096  # the most arguments that every driver takes
    ASKED_EVERY = 128  # sightings


cdef inline bint takes_one_block(const Launch* launch) noexcept:
    return launch.across == launch.down == 1


cdef int chain_length(const Batch* batch, int first) noexcept:
    cdef int count = 0, nbytes = 0
    while first + count < batch.count and count < LONGEST_CHAIN and takes_one_block(batch.launches + first + count):
        nbytes += batch.launches[first + count].nbytes
        if nbytes > CHAIN_BYTES:
            break
        count += 1
    return count


cdef inline bint is_chain(const Chain* chain, const Launch* launches, int count) noexcept:
    cdef int k
    for k in range(count if chain.count == count else 0):
        if chain.links[k].function != launches[k].function:
            return False
    return chain.count == count


cdef Chain* sight_chain(Chain* chains, const Launch* launches, int count) noexcept:
    """Its entry, or NULL. A chain that goes unused while others want its place gives that up."""
    cdef uint64_t hash = 0
    cdef int k
    for k in range(count):
        hash = mixed(hash, <uintptr_t>launches[k].function)
    cdef Chain* chain = chains + (hash >> 32) % MOST_CHAINS
    if not is_chain(chain, launches, count):
        chain.sightings -= 1
        if chain.sightings > 0:
            return NULL
        chain.count, chain.sightings, chain.function = count, 0, NULL
        memcpy(chain.links, launches, count * sizeof(Launch))
    chain.sightings = min(chain.sightings + 1, ASKED_EVERY)
    return chain


cdef void join_chains(Queue queue, Batch* batch) noexcept:
    """Put one launch in place of each chain that has a kernel. The arguments lie side by side already."""
    cdef int k, count, first = 0, kept = 0
    cdef Launch* launch
    cdef Chain* chain
    while first < batch.count:
        count, launch = max(chain_length(batch, first), 1), batch.launches + first
        chain = sight_chain(queue.chains, launch, count) if count > 1 else NULL
        first += count
        if chain != NULL and chain.function != NULL:
            launch.function, launch.nbytes = chain.function, launch[count - 1].start - launch.start
            launch.nbytes += launch[count - 1].nbytes
            queue.chained, count = queue.chained + count, 1
        elif chain != NULL and chain.sightings == ASKED_EVERY:
            queue.wanted = chain
        for k in range(count):
            batch.launches[kept], kept = launch[k], kept + 1
    batch.count = kept


cdef int ask_for_chain(Queue queue) except -1:
    """Any Python may run, and then another chain may have its place."""
    cdef Chain* entry = queue.wanted
    cdef Chain chain = entry[0]
    queue.wanted, entry.sightings = NULL, ASKED_EVERY // 2
    kernel = queue.chain_kernel(
        tuple([(<uintptr_t>chain.links[k].function, chain.links[k].nbytes) for k in range(chain.count)])
    )
    if kernel is not None and is_chain(entry, chain.links, chain.count):
        entry.function = <void*><uintptr_t>kernel.address
        queue.chain_kernels[entry - &queue.chains[0]] = kernel
    return 0
