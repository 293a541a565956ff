# `print`. The text waits in a list, where it can be undone, and is written when the machine gives the variables back.

cdef list printed = []
cdef object printed_to = None
cdef bint must_flush = False


cdef int check_printable(value, int depth) except -1:
    """NumPy may call the user's own formatter for an array."""
    if depth and (type(value) is list or type(value) is tuple):
        for item in value:
            check_printable(item, depth - 1)
    elif type(value) is NDARRAY or not is_plain(value, 0):
        refuse(f"it makes text of a {type(value).__name__}")
    return 0


cdef int print_later(Value* result, list values, tuple keywords) except -1:
    global printed_to, must_flush
    if not running_loop.code.body:
        refuse("it calls `print` outside a loop")
    if not printed:
        printed_to = natives.standard_output()
    options = {name: values.pop() for name in reversed(keywords)}
    separator, end = options.get("sep"), options.get("end")
    text = str.join(" " if separator is None else separator, [str(value) for value in values])
    text += "\n" if end is None else end
    if not text.isascii():
        text.encode(printed_to.encoding, printed_to.errors)
    must_flush |= bool(options.get("flush"))
    append_to(printed, text)
    save(NUMPY_CALL_GAIN)
    clear_errors()
    return set_reference(result, OBJECT, None)


cdef int write_printed() except -1:
    global printed_to, must_flush
    stream, text, flushes = printed_to, "".join(printed), must_flush
    printed_to, must_flush, printed[:] = None, False, []
    if text:
        stream.write(text)
    if flushes and stream is not None:
        stream.flush()
    return 0
