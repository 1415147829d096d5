"""The embedded back end: small open models on onnxruntime, in this process."""

from leeboard.models.local.model import LocalModel

__all__ = ["LocalModel"]
