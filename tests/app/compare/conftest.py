from contextlib import ExitStack
from pathlib import Path

import pytest

from ctxchat.app.compare.sources import file_recording


@pytest.fixture
def scenario(workspace):
    """From a scenario's text to its recording."""
    with ExitStack() as files:
        yield lambda text: files.enter_context(file_recording(workspace, Path("story.txt"), text))
