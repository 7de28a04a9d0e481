"""Where downloaded models are kept. The library reads them there, and never downloads any."""

from pathlib import Path

import platformdirs

EMBEDDER_NAME = "embedder"


def models_folder() -> Path:
    return platformdirs.user_cache_path("ctxchat") / "models"


def embedder_download() -> Path:
    """Return the folder of the default embedder, whose weights the fact reader also builds on."""
    return models_folder() / EMBEDDER_NAME
