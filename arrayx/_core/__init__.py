"""Arrays, and recording and running their work: the compiled `engine`, and the general paths around it."""
