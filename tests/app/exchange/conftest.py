import json

import pytest

from ctxchat.app.exchange.importer import import_files


@pytest.fixture
def load(workspace, tmp_path):
    def load(data, name="chats.json"):
        path = tmp_path / name
        data = data if isinstance(data, str | bytes) else json.dumps(data)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return import_files(workspace.db, [path])

    return load
