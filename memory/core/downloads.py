"""Where downloaded models are kept. The library only ever looks there."""

from pathlib import Path

import platformdirs

EMBEDDER_NAME = "embedder"


def models_folder() -> Path:
    return platformdirs.user_cache_path("ctxchat") / "models"


def embedder_download() -> Path:
    """The default embedder, on which the reader is built too."""
    return models_folder() / EMBEDDER_NAME
