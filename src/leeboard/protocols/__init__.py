"""The papers' algorithms, as plain async functions over a runtime."""
