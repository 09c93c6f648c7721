import json
from textwrap import dedent

import pytest

from descheduler.cli.registry import installed_strategies
from descheduler.errors import InputError
from descheduler.policy.loader import load_policy
from descheduler.policy.migration import migrate_policy


class PolicyFile:
    """Writes a policy, given as text, bytes or plain data, and reads it with the real strategies."""

    def __init__(self, folder):
        self.path = folder / "p.yaml"
        self.plugins = installed_strategies()

    def write(self, content):
        if isinstance(content, str):
            content = dedent(content).lstrip("\n").encode()
        self.path.write_bytes(content if isinstance(content, bytes) else json.dumps(content, indent=1).encode())
        return self.path

    def load(self, content):
        return load_policy(self.write(content), self.plugins)

    def migrate(self, content):
        return migrate_policy(self.write(content), self.plugins)[0]

    def errors(self, content):
        with pytest.raises(InputError) as refusal:
            self.load(content)
        return str(refusal.value).replace(f"{self.path.parent}/", "")


@pytest.fixture
def file(tmp_path):
    return PolicyFile(tmp_path)
