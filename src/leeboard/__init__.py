"""Leeboard keeps teams of LLM agents on course.

The names in `__all__` are the public surface. Submodules are internal and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from leeboard.version import VERSION

__version__ = VERSION

# Names load on first use, so that the command starts fast.
_HOMES = {
    "api.audit": ("audit", "audit_async"),
    "api.bridge": ("inbox", "reply", "reply_async"),
    "api.check": ("CheckResult", "check"),
    "api.duet": ("duet", "duet_async"),
    "api.export": ("export",),
    "api.guard": ("Guard", "guard", "guard_async"),
    "api.plan_budget": ("BudgetPlan", "plan_budget"),
    "api.plan_dose": ("DosePlan", "plan_dose"),
    "api.plan_place": ("PlacePlan", "plan_place"),
    "api.report": ("Report", "report"),
    "api.run": ("run", "run_async"),
    "api.runs": ("RunSummary", "delete", "resume", "resume_async", "runs", "show"),
    "api.sweep": ("sweep", "sweep_async"),
    "api.teams": ("Agent", "Verifier"),
    "console.server": ("serve",),
    "errors": ("LeeboardError",),
    "guards.result": ("GuardResult",),
    "models.base": ("Reply", "Usage"),
    "monitor.monitor": ("Monitor",),
    "monitor.turns": ("Finding", "ToolCall", "ToolResult", "Turn"),
    "protocols.audit.results": ("AuditResult",),
    "protocols.consensus.result": ("RunResult",),
    "protocols.duet.result": ("DuetResult",),
    "protocols.sweep_result": ("SweepResult",),
    "runtime.people": ("Ask",),
    "runtime.results": ("Result",),
}

__all__ = [
    "Agent",
    "Ask",
    "AuditResult",
    "BudgetPlan",
    "CheckResult",
    "DosePlan",
    "DuetResult",
    "Finding",
    "Guard",
    "GuardResult",
    "LeeboardError",
    "Monitor",
    "PlacePlan",
    "Reply",
    "Report",
    "Result",
    "RunResult",
    "RunSummary",
    "SweepResult",
    "ToolCall",
    "ToolResult",
    "Turn",
    "Usage",
    "Verifier",
    "audit",
    "audit_async",
    "check",
    "delete",
    "duet",
    "duet_async",
    "export",
    "guard",
    "guard_async",
    "inbox",
    "plan_budget",
    "plan_dose",
    "plan_place",
    "reply",
    "reply_async",
    "report",
    "resume",
    "resume_async",
    "run",
    "run_async",
    "runs",
    "serve",
    "show",
    "sweep",
    "sweep_async",
]

if TYPE_CHECKING:
    from leeboard.api.audit import audit, audit_async
    from leeboard.api.bridge import inbox, reply, reply_async
    from leeboard.api.check import CheckResult, check
    from leeboard.api.duet import duet, duet_async
    from leeboard.api.export import export
    from leeboard.api.guard import Guard, guard, guard_async
    from leeboard.api.plan_budget import BudgetPlan, plan_budget
    from leeboard.api.plan_dose import DosePlan, plan_dose
    from leeboard.api.plan_place import PlacePlan, plan_place
    from leeboard.api.report import Report, report
    from leeboard.api.run import run, run_async
    from leeboard.api.runs import RunSummary, delete, resume, resume_async, runs, show
    from leeboard.api.sweep import sweep, sweep_async
    from leeboard.api.teams import Agent, Verifier
    from leeboard.console.server import serve
    from leeboard.errors import LeeboardError
    from leeboard.guards.result import GuardResult
    from leeboard.models.base import Reply, Usage
    from leeboard.monitor.monitor import Monitor
    from leeboard.monitor.turns import Finding, ToolCall, ToolResult, Turn
    from leeboard.protocols.audit.results import AuditResult
    from leeboard.protocols.consensus.result import RunResult
    from leeboard.protocols.duet.result import DuetResult
    from leeboard.protocols.sweep_result import SweepResult
    from leeboard.runtime.people import Ask
    from leeboard.runtime.results import Result
else:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"leeboard.{home}"), name)
        raise AttributeError(f"module 'leeboard' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
