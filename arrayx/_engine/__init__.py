"""Storage, recording, planning and evaluation."""
