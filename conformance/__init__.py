"""Runs other projects' test suites against arrayx."""
