"""The parts of wide.py. Each `measure` yields one run's columns."""
