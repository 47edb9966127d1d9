"""Truth discovery under local privacy. Names load on first use, so a device never imports the inference."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hushstat.crowd.batch import Reports, randomize
    from hushstat.crowd.campaign import Campaign
    from hushstat.crowd.channel import Channel
    from hushstat.crowd.device import Device
    from hushstat.crowd.inference import infer
    from hushstat.crowd.result import Inference
    from hushstat.crowd.rows import check_reports
    from hushstat.crowd.simulation import simulate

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
    "Device": "device",
    "Inference": "result",
    "Reports": "batch",
    "check_reports": "rows",
    "infer": "inference",
    "randomize": "batch",
    "simulate": "simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
