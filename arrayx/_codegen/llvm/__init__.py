"""The compiled tier of `cpu`: the exact ops of a nest as loops in LLVM's IR, written with explicit vectors."""
