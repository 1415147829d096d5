"""Readers: any log format in, turns out."""
