"""One small interface over API, local, human and simulated models."""
