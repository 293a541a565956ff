# Batches of small launches. The driver takes longer over each than the GPU does, so a batch whose kernels have come
# before in this order is replayed as one CUDA graph, in which only the launches that differ from last time are patched.
# A patch costs nearly as much as a launch, so a batch whose very arguments recur gets a graph of its own.
# The same kernels run in the same order on the same arguments, so no bit can differ. No Python runs here.

cdef enum:
    # A batch ends where it can begin again: from these lengths on, at its very first launch, or at that one's kernel.
    ENDS_AT_REPEAT = 24
    ENDS_AT_KERNEL = 64
    FIRST_BATCH = 16  # after a wait, when the GPU is idle. Each further one may be twice as long
    SHORTEST_GRAPH = 4
    SIGHTINGS = 3  # after which a graph is worth building

cdef struct NodeParameters:  # the driver's
    void* function
    unsigned[3] grid
    unsigned[3] block
    unsigned shared_bytes
    void** arguments
    void* unused[3]


cdef inline bint is_repeat(const Batch* batch, int k, const Launch* launch, const char* argument) noexcept nogil:
    cdef const Launch* own = batch.launches + k
    if own.function != launch.function or own.across != launch.across or own.down != launch.down:
        return False
    return own.nbytes == launch.nbytes and memcmp(batch.arguments + own.start, argument, own.nbytes) == 0


cdef inline bint ends_before(const Batch* batch, const Launch* launch, const char* argument) noexcept:
    if batch.count == LONGEST_BATCH or batch.used + launch.nbytes > BATCH_BYTES:
        return True
    if batch.count >= ENDS_AT_KERNEL:
        return launch.function == batch.launches[0].function
    return batch.count >= ENDS_AT_REPEAT and is_repeat(batch, 0, launch, argument)


cdef inline void add_launch(Batch* batch, const Launch* launch, const char* argument) noexcept:
    batch.launches[batch.count] = launch[0]
    batch.launches[batch.count].start = batch.used
    memcpy(batch.arguments + batch.used, argument, launch.nbytes)
    batch.count, batch.used = batch.count + 1, batch.used + launch.nbytes


cdef inline void copy_batch(Batch* target, const Batch* batch) noexcept nogil:
    target.count, target.used = batch.count, batch.used
    memcpy(target.launches, batch.launches, batch.count * sizeof(Launch))
    memcpy(target.arguments, batch.arguments, batch.used)


cdef int launch_each(const Driver* driver, const Batch* batch, void* stream) noexcept nogil:
    cdef const Launch* launch
    cdef const char* argument
    cdef int k, status = 0
    for k in range(batch.count):
        launch, argument = batch.launches + k, batch.arguments + batch.launches[k].start
        status = status or driver.launch(launch.function, launch.across, launch.down, 1, BLOCK, 1, 1, 0, stream,
                                         <void**>&argument, NULL)
    return status


cdef inline void describe(NodeParameters* node, const Batch* batch, int k, const char** argument) noexcept nogil:
    memset(node, 0, sizeof(NodeParameters))
    argument[0], node.arguments = batch.arguments + batch.launches[k].start, <void**>argument
    node.function = batch.launches[k].function
    node.grid[0], node.grid[1], node.grid[2] = batch.launches[k].across, batch.launches[k].down, 1
    node.block[0], node.block[1], node.block[2] = BLOCK, 1, 1


cdef void destroy_graph(const Driver* driver, Graph* graph) noexcept nogil:
    """The driver lets a replay that has been launched run to its end."""
    if graph.executable != NULL:
        driver.destroy_executable(graph.executable)
    if graph.handle != NULL:
        driver.destroy_graph(graph.handle)
    free(graph.latest)
    memset(graph, 0, sizeof(Graph))


cdef int build_graph(const Driver* driver, Graph* graph, const Batch* batch) noexcept nogil:
    cdef NodeParameters node
    cdef const char* argument
    cdef int k, status = driver.new_graph(&graph.handle, 0)
    for k in range(batch.count):
        describe(&node, batch, k, &argument)
        status = status or driver.add_node(graph.nodes + k, graph.handle, graph.nodes + k - (k > 0), k > 0, &node)
    graph.latest = <Batch*>malloc(sizeof(Batch))
    return status or graph.latest == NULL or driver.instantiate(&graph.executable, graph.handle, 0)


cdef int patch_graph(const Driver* driver, Graph* graph, const Batch* batch) noexcept nogil:
    cdef NodeParameters node
    cdef const char* argument
    cdef int k, status = graph.latest.count != batch.count
    for k in range(batch.count):
        if not status and not is_repeat(graph.latest, k, batch.launches + k, batch.arguments + batch.launches[k].start):
            describe(&node, batch, k, &argument)
            status = driver.patch_node(graph.executable, graph.nodes[k], &node)
    return status


cdef inline uint64_t mixed(uint64_t hash, uint64_t word) noexcept nogil:
    return ((hash << 23 | hash >> 41) ^ word) * <uint64_t>0x9E3779B97F4A7C15


cdef Graph* graph_for(const Driver* driver, Graph* graphs, const Batch* batch) noexcept nogil:
    """Ready to run the batch, or NULL. The second half of the `graphs` is for batches that recur exactly."""
    cdef uint64_t of_kernels = 0, of_all = 0
    cdef int k
    for k in range(batch.count):
        of_kernels = mixed(of_kernels, <uintptr_t>batch.launches[k].function)
    for k in range(batch.used // 8):
        of_all = mixed(of_all, (<const uint64_t*>batch.arguments)[k])
    cdef Graph* graph = graph_among(driver, graphs + <int>MOST_GRAPHS // 2, mixed(of_all, of_kernels), batch)
    return graph if graph != NULL else graph_among(driver, graphs, of_kernels, batch)


cdef Graph* graph_among(const Driver* driver, Graph* graphs, uint64_t hash, const Batch* batch) noexcept nogil:
    """A graph that goes unused while other batches want its place gives that up."""
    cdef Graph* graph = graphs + (hash >> 32) % (MOST_GRAPHS // 2)
    if graph.hash != hash:
        graph.sightings -= 1
        if graph.sightings > 0:
            return NULL
        destroy_graph(driver, graph)
        graph.hash = hash
    graph.sightings = min(graph.sightings + 1, 8 * SIGHTINGS)
    if graph.executable == NULL and graph.sightings < SIGHTINGS:
        return NULL
    if build_graph(driver, graph, batch) if graph.executable == NULL else patch_graph(driver, graph, batch):
        destroy_graph(driver, graph)  # as for want of memory
        return NULL
    copy_batch(graph.latest, batch)
    return graph
