"""NumPy's protocols, DLPack and pickles."""
