"""What a reader must know about an estimate, in words."""

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.methods.gold import FEWEST
from hushstat.crowd.methods.model import Estimate, Graph
from hushstat.crowd.methods.truth_prior import FEWEST_TASKS
from hushstat.wording import counted

LITTLE = 0.15  # a smaller share of the constant's error removed is worth a warning
# A task with this many reports and less agreement than this looks like a survey question.
MANY_REPORTS, DIVIDED = 100, 0.75


def is_informative(estimate: Estimate, graph: Graph, method: str, campaign: Campaign) -> bool:
    """Whether the estimate, by its own account, removes a fair share of the one-constant guess's error."""
    reported = graph.per_task > 0
    truths, few = estimate.tasks["truth"][reported], reported.sum() < FEWEST_TASKS
    if campaign.labels is not None:
        sure, others = estimate.tasks["probability"][reported], len(campaign.labels) - 1
        constant = np.where(truths == np.bincount(truths).argmax(), sure, (1 - sure) / others).mean()
        constant = 1 / (others + 1) if few else constant
        return bool((sure.mean() - constant) / max(1 - constant, 1e-9) >= LITTLE)
    widths: Floats = (estimate.tasks["truth_high"] - estimate.tasks["truth_low"])[reported]
    noise = float(np.mean((widths / 3.92) ** 2))
    # Posterior medians vary less than the truths do, and the other estimates vary more.
    spread = 1 / 12 if few else truths.var() + (noise if method == "bayes" else -noise)
    return bool(1 - np.sqrt(noise / max(spread, 1e-12)) >= LITTLE)


def meaning_notes(estimate: Estimate, graph: Graph, gold: Floats | None) -> list[str]:
    """What the figures stand for, and where the workers are divided."""
    tasks = estimate.tasks
    figures = "Probabilities" if "probability" in tasks else "Intervals"
    if gold is None:
        notes = [
            f"{figures} are for the crowd's consensus. An error that the workers share cannot be seen in "
            "their reports; --gold with some known truths measures it."
        ]
    else:
        known = int(np.sum(~np.isnan(gold)))
        notes = [f"The known truth (gold) is shown for {counted(known, 'task')}, and corrects the others."]
        if known < FEWEST:
            notes.append(f"It takes at least {FEWEST} gold tasks to correct an error that the workers share.")
    if contested := int(np.sum(tasks.get("contested", 0))):
        notes.append(f"A large minority stands apart on {counted(contested, 'task')}, marked as contested.")
    if "agreement" in tasks:
        divided = tasks["agreement"][(graph.per_task >= MANY_REPORTS) & (tasks["agreement"] < DIVIDED)]
        if len(divided):
            notes.append(
                f"On {counted(len(divided), 'task')} as few as {divided.min():.0%} of the workers agree. "
                "If these are opinions, --survey gives each label's share."
            )
    return notes
