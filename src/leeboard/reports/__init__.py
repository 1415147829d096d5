"""Pictures and pages that explain a plan, a run or a log."""
