"""One small interface over API, local, human and simulated models."""

import os

# onnxruntime reports to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
