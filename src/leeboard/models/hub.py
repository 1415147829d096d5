"""Model files from the Hugging Face Hub: downloaded once, then read with no network."""

import sys
from pathlib import Path

from leeboard.errors import LeeboardError


def model_file(repo: str, filename: str, *, download: bool = True) -> Path:
    """The path of a file that the model must have."""
    path = optional_model_file(repo, filename, download=download)
    if path is None and not download:
        raise LeeboardError(f"The model {repo} is not downloaded, and downloads are switched off.")
    if path is None:
        raise LeeboardError(f"The model {repo} has no {filename}. Choose another model.")
    return path


def optional_model_file(repo: str, filename: str, *, download: bool = True) -> Path | None:
    """The path of a file, or None where the model lacks it. The Hub's cache remembers both."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repo, filename)
        if isinstance(cached, str):
            return Path(cached)
        if cached is not None or not download:
            return None
        if filename.endswith((".safetensors", ".onnx")):
            print(f"Downloading {repo} ({filename}), once.", file=sys.stderr)
        return Path(hf_hub_download(repo, filename))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.GatedRepoError as error:
        raise LeeboardError(
            f"The model {repo} is gated. Accept its terms on huggingface.co and set HF_TOKEN."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise LeeboardError(
            f"There is no model named {repo!r} on the Hugging Face Hub, and no such folder. "
            "Check the name, or set HF_TOKEN if the model is private."
        ) from error
    except (OSError, errors.HTTPError) as error:
        raise LeeboardError(
            f"Could not download {filename} of {repo} ({_cause(error)}). It is needed once: check "
            "the name, the network, HF_HUB_OFFLINE and the free space under HF_HOME."
        ) from error


def _cause(error: BaseException) -> str:
    """The root of the failure, without the addresses in its message, which may be signed."""
    while error.__cause__ is not None and not hasattr(error, "response"):
        error = error.__cause__
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    return getattr(error, "strerror", None) or type(error).__name__
