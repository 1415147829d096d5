"""Sweeps: every policy on every question, under one budget."""

from leeboard.experiments.spec import SweepSpec
from leeboard.experiments.sweeping import run_sweep
from leeboard.protocols.registry import Protocol
from leeboard.protocols.sweep_result import SweepResult

PROTOCOL = Protocol(SweepSpec, SweepResult, run_sweep)
