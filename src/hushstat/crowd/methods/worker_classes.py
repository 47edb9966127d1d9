"""Kinds of worker. A class gives the chance of each reading for each truth, on the scale from 0 to 1."""

from collections.abc import Iterable
from dataclasses import fields, replace

import numpy as np
from scipy.special import ndtr

from hushstat.crowd.arrays import Floats, Ints, Mask
from hushstat.records import record

WIDTHS = np.geomspace(0.004, 0.256, 7)  # one class of worker for each, and a last one for the careless
CLASS_PRIOR = np.array([0.1, 0.13, 0.17, 0.17, 0.15, 0.12, 0.06, 0.1])
TAIL_SHARE, TAIL_WIDTH, STRAY_SHARE = 0.08, 3, 0.01
OFFSETS = {0.008: np.arange(1, 7) * 0.0125, 0.02: np.arange(1, 11) * 0.025, 0.05: np.arange(1, 6) * 0.07}
CURVATURES = (-8, 0, 8, 32, 128, 512)  # of opinions: 1 / (2 width^2), from split down the middle to unanimous


@record
class Classes:
    """Every field is by class."""

    readings: Floats  # [class, cell, level]
    reports: Floats  # [class, cell, column]
    prior: Floats
    offset: Floats
    blind: Mask  # if the readings have nothing to do with the truth

    def __len__(self) -> int:
        return len(self.prior)

    def __getitem__(self, chosen: Mask | Ints) -> "Classes":
        return Classes(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def joined(self, other: "Classes", share: float) -> "Classes":
        """With `share` of the prior going to the other classes."""
        both = (np.concatenate([getattr(each, f.name) for each in (self, other)]) for f in fields(self))
        prior = np.append(
            (1 - share) * self.prior / self.prior.sum(), share * other.prior / other.prior.sum()
        )
        return replace(Classes(*both), prior=prior)

    @property
    def typical_reports(self) -> Floats:
        """The chance of each column for each truth, from a worker of whom nothing is known."""
        return np.tensordot(self.prior.astype(np.float32), self.reports, 1)


class Families:
    """Makes the classes for one channel and one grid of truths."""

    def __init__(self, grid: Floats, channel: Floats) -> None:
        self.grid, self.channel = grid, channel.astype(np.float32)
        self.levels = np.linspace(0, 1, len(channel))

    def sensors(self) -> Classes:
        """Errors centred on the truth, from very small to wholly random."""
        classes = self._classes(reading_chances(self.grid, self.levels))
        return replace(classes, prior=CLASS_PRIOR, blind=np.arange(len(classes)) == len(WIDTHS))

    def offset(self) -> Classes:
        """Workers who steadily read high or low. Each class is followed by its mirror image."""
        kinds = [(width, sign * o) for width, sizes in OFFSETS.items() for o in sizes for sign in (1, -1)]
        classes = self._classes(_errors(self.grid + o, self.levels, width) for width, o in kinds)
        return replace(classes, offset=np.array([o for _, o in kinds]))

    def faulty(self) -> Classes:
        """Workers who are good most of the time, and far off in a share of their readings."""
        good = [_errors(self.grid, self.levels, width) for width in (0.004, 0.012, 0.036)]
        bad = [bells(self.grid, self.levels, 0.12), np.full_like(good[0], 1 / len(self.levels))]
        kinds = [(share, core, far) for share in (0.07, 0.15, 0.3) for core in good for far in bad]
        return self._classes((1 - share) * core + share * far for share, core, far in kinds)

    def stuck(self, values: Floats, width: float) -> Classes:
        """Workers who read the same on every task."""
        rows = bells(values, self.levels, width)
        return self._classes((np.tile(row, (len(self.grid), 1)) for row in rows), blind=True)

    def forging(self, columns: Ints, values: Floats) -> Classes:
        """Workers who skip the randomiser and send one column, which stands for a value, on every task."""
        classes = self.stuck(values, WIDTHS[0])
        classes.reports[:] = 1e-3 * classes.reports + 0.999 * np.eye(self.channel.shape[1])[columns, None]
        return classes

    def opinions(self, usual: Floats) -> Classes:
        """Workers whose answers follow the crowd's `usual` ones, tilted so that their mean is the truth.

            P(x | truth) is proportional to usual(x) exp(slope(truth) x - curvature x^2)

        This keeps whatever shape the answers have: whole stars, a stock answer, a long tail.
        """
        centred = self.levels - 0.5
        base = np.log(usual + 1e-4 / len(usual))
        slopes = np.sinh(np.linspace(-8.5, 8.5, 341))

        def tilted(slopes: Floats, curvature: float) -> Floats:
            logs = base + slopes[:, None] * centred - curvature * centred**2
            chances: Floats = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -30))
            chances /= chances.sum(axis=1, keepdims=True)
            return chances

        return self._classes(
            tilted(np.interp(self.grid, tilted(slopes, c) @ self.levels, slopes), c) for c in CURVATURES
        )

    def _classes(self, readings: Iterable[Floats], blind: bool = False) -> Classes:
        table = np.array(list(readings), np.float32)
        count = len(table)
        return Classes(
            table, table @ self.channel, np.full(count, 1 / count), np.zeros(count), np.full(count, blind)
        )


def reading_chances(grid: Floats, levels: Floats) -> Floats:
    """The chance of each level by class and truth, for the classes of `CLASS_PRIOR`."""
    careless = np.full((len(grid), len(levels)), 1 / len(levels))
    return np.array([*(_errors(grid, levels, width) for width in WIDTHS), careless])


def bells(centres: Floats, levels: Floats, width: float) -> Floats:
    """Normal distributions, rounded to the levels. Readings beyond the range land on its ends."""
    distances = (cell_edges(levels, -np.inf, np.inf) - centres[:, None]) / width
    below: Floats = ndtr(np.clip(distances, -7, 7))
    return np.diff(below, axis=1)


def cell_edges(points: Floats, first: float, last: float) -> Floats:
    return np.concatenate([[first], (points[1:] + points[:-1]) / 2, [last]])


def _errors(centres: Floats, levels: Floats, width: float) -> Floats:
    core, tail = bells(centres, levels, width), bells(centres, levels, TAIL_WIDTH * width)
    return (1 - TAIL_SHARE - STRAY_SHARE) * core + TAIL_SHARE * tail + STRAY_SHARE / len(levels)
