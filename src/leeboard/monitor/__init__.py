"""Streaming detectors: turns in, findings out. No I/O."""
