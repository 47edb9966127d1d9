"""Truth discovery under local privacy. Names load on first use, so a device never imports the inference."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hushstat.crowd.campaign import Campaign
    from hushstat.crowd.channel import Channel
    from hushstat.crowd.collect.inference import infer
    from hushstat.crowd.collect.result import Inference
    from hushstat.crowd.device.batch import Reports, randomize
    from hushstat.crowd.device.device import Device
    from hushstat.crowd.rows import check_reports
    from hushstat.crowd.simulation.errors import simulate

__all__ = [
    "Campaign",
    "Channel",
    "Device",
    "Inference",
    "Reports",
    "check_reports",
    "infer",
    "randomize",
    "simulate",
]

_MODULES = {
    "Campaign": "campaign",
    "Channel": "channel",
    "Device": "device.device",
    "Inference": "collect.result",
    "Reports": "device.batch",
    "check_reports": "rows",
    "infer": "collect.inference",
    "randomize": "device.batch",
    "simulate": "simulation.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
