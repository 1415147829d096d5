"""Leeboard keeps teams of LLM agents on course.

The names in `__all__` are the public surface. Submodules are internal and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

# Names load on first use, so that the command starts fast.
_HOMES = {
    "Agent": "api.teams",
    "Ask": "runtime.people",
    "AuditResult": "protocols.audit.results",
    "BudgetPlan": "api.plan_budget",
    "CheckResult": "api.check",
    "DosePlan": "api.plan_dose",
    "DuetResult": "protocols.duet.result",
    "Finding": "monitor.turns",
    "Guard": "api.guard",
    "GuardResult": "guards.result",
    "LeeboardError": "errors",
    "Monitor": "monitor.monitor",
    "PlacePlan": "api.plan_place",
    "Reply": "models.base",
    "Report": "api.report",
    "Result": "runtime.results",
    "RunResult": "protocols.consensus.result",
    "SweepResult": "protocols.sweep_result",
    "ToolCall": "monitor.turns",
    "ToolResult": "monitor.turns",
    "Turn": "monitor.turns",
    "Usage": "models.base",
    "Verifier": "api.teams",
    "audit": "api.audit",
    "audit_async": "api.audit",
    "check": "api.check",
    "duet": "api.duet",
    "duet_async": "api.duet",
    "guard": "api.guard",
    "guard_async": "api.guard",
    "inbox": "api.bridge",
    "plan_budget": "api.plan_budget",
    "plan_dose": "api.plan_dose",
    "plan_place": "api.plan_place",
    "reply": "api.bridge",
    "reply_async": "api.bridge",
    "report": "api.report",
    "resume": "api.runs",
    "resume_async": "api.runs",
    "run": "api.run",
    "run_async": "api.run",
    "runs": "api.runs",
    "serve": "console.server",
    "show": "api.runs",
    "sweep": "api.sweep",
    "sweep_async": "api.sweep",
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
    "SweepResult",
    "ToolCall",
    "ToolResult",
    "Turn",
    "Usage",
    "Verifier",
    "audit",
    "audit_async",
    "check",
    "duet",
    "duet_async",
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
    from leeboard.api.guard import Guard, guard, guard_async
    from leeboard.api.plan_budget import BudgetPlan, plan_budget
    from leeboard.api.plan_dose import DosePlan, plan_dose
    from leeboard.api.plan_place import PlacePlan, plan_place
    from leeboard.api.report import Report, report
    from leeboard.api.run import run, run_async
    from leeboard.api.runs import resume, resume_async, runs, show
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
        if name not in _HOMES:
            raise AttributeError(f"module 'leeboard' has no attribute {name!r}")
        return getattr(import_module(f"leeboard.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return list(__all__)
