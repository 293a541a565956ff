"""From the loop machine's instructions, and the types that it has seen there, to LLVM's IR."""
