"""Small policies as plain data."""

from dataclasses import replace

HEAD = {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy"}


def profile(strategy="RemoveDuplicates", args=None, *, point="balance", evictor=None, beside=None, **keys):
    """`beside` goes next to the strategy's `args`, and `keys` into the profile."""
    configs = [{"name": strategy, "args": args or {}, **(beside or {})}]
    if evictor is not None:
        configs.append({"name": "DefaultEvictor", "args": evictor})
    return {"name": "main", "pluginConfig": configs, "plugins": {point: {"enabled": [strategy]}}, **keys}


def policy(*profiles, **keys):
    return {**HEAD, "profiles": list(profiles) or [profile()], **keys}


def old_policy(strategy, params=None, **keys):
    strategies = {strategy: {"enabled": True, "params": params or {}}}
    return {**HEAD, "apiVersion": "descheduler/v1alpha1", "strategies": strategies, **keys}


def meaning(loaded):
    return replace(loaded, warnings=())
