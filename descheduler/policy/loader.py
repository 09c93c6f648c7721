"""A policy file as the `Policy` that planning uses."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from descheduler.cluster.selectors import parse_selector
from descheduler.cluster.times import parse_duration
from descheduler.policy.checking import check_policy
from descheduler.policy.evictor_args import evictor_args
from descheduler.policy.model import (
    Limits,
    Placement,
    Plugin,
    Policy,
    Profile,
    Prometheus,
    Safeguard,
    Safeguards,
    StrategyConfig,
)
from descheduler.policy.profiles import CheckedProfile
from descheduler.policy.providers import KUBERNETES, PROMETHEUS
from descheduler.policy.schema import EVICTOR

# Key in the file: (field of Safeguards, how to read it).
_SAFEGUARD_FIELDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "placement": ("placement", Placement),
    "allowPending": ("allow_pending", bool),
    "maxUnavailable": ("max_unavailable", lambda amount: amount),
    "maxNotReadyNodes": ("max_not_ready_percent", lambda text: float(text.removesuffix("%"))),
    "waitTimeout": ("wait_timeout", parse_duration),
    "backoff": ("backoff", parse_duration),
    "disabled": ("disabled", lambda names: frozenset(map(Safeguard, names))),
    "schedulers": ("schedulers", dict),
}


def load_policy(path: Path, plugins: Mapping[str, Plugin]) -> Policy:
    """Raises an InputError that holds every problem in the file."""
    checked = check_policy(path, plugins)
    settings = {key: node.plain() for key, node in checked.settings.items()}
    safeguards = _overridden(Safeguards(), settings.get("safeguards"))
    prometheus = checked.providers.get(PROMETHEUS)
    return Policy(
        profiles=tuple(_profile(profile, safeguards, plugins) for profile in checked.profiles),
        node_selector=parse_selector(settings.get("nodeSelector", "")),
        limits=Limits(
            total=settings.get("maxNoOfPodsToEvictTotal"),
            per_node=settings.get("maxNoOfPodsToEvictPerNode"),
            per_namespace=settings.get("maxNoOfPodsToEvictPerNamespace"),
        ),
        grace_period_seconds=settings.get("gracePeriodSeconds"),
        failure_events=settings.get("evictionFailureEventNotification", False),
        kubernetes_metrics=KUBERNETES in checked.providers,
        prometheus=_prometheus(prometheus.get("prometheus").plain()) if prometheus else None,
        warnings=checked.warnings,
    )


def _profile(profile: CheckedProfile, safeguards: Safeguards, plugins: Mapping[str, Plugin]) -> Profile:
    args = {name: node.plain() for name, node in profile.args.items()}
    return Profile(
        name=profile.node.get("name").plain() or "",
        strategies=tuple(StrategyConfig(name, plugins[name].point, args[name]) for name in profile.enabled),
        evictor=evictor_args(args.get(EVICTOR, {})),
        safeguards=_overridden(safeguards, profile.node.get("safeguards").plain()),
    )


def _overridden(safeguards: Safeguards, written: Mapping[str, Any] | None) -> Safeguards:
    for key, value in (written or {}).items():
        field, read = _SAFEGUARD_FIELDS[key]
        safeguards = replace(safeguards, **{field: read(value)})
    return safeguards


def _prometheus(written: Mapping[str, Any]) -> Prometheus:
    secret = written.get("authToken", {}).get("secretReference")
    return Prometheus(
        url=written["url"],
        token_secret=(secret["namespace"], secret["name"]) if secret else None,
        allow_token_over_http=written.get("allowTokenOverHTTP", False),
    )
