import pytest

from erp_ai.llm import models
from tests.scripted_model import ScriptedModel


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(models, "RETRY_WAITS", (0.01, 0.01))
    with ScriptedModel(key="sk-secret-key") as scripted:
        yield scripted
        assert scripted.rejected == []
