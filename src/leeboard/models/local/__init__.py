"""The embedded back end: small open models on onnxruntime, in this process."""

from leeboard.errors import needs_extra

with needs_extra("local", "A local model"):
    from leeboard.models.local.model import LocalModel

__all__ = ["LocalModel"]
