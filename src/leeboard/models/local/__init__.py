"""The embedded back end: small open models on onnxruntime, in this process."""

from leeboard.errors import needs_extra

# Said before a download of gigabytes, though only the conversion needs the first two.
with needs_extra("local", "A local model, which is used where no --model is given,"):
    import onnx  # noqa: F401
    import safetensors  # noqa: F401

    from leeboard.models.local.model import LocalModel

__all__ = ["LocalModel"]
