"""Choosing the executor."""

from collections.abc import Callable

from distboost.boosting.roles import Learner, Team
from distboost.executors.threads import ThreadTeam
from distboost.vocabulary.settings import Placement

Say = Callable[[str], None]


def find_cluster(placement: Placement, say: Say) -> str | None:
    """The address of the cluster to train on, or None for local mode. Does not import Ray."""
    return None


def start_team(learner: Learner, placement: Placement, address: str | None, say: Say) -> Team:
    """The learner's workers and boosters, on the cluster at `address` or else on threads. The caller closes it."""
    team = ThreadTeam(learner.job, placement)
    say(f"Local mode, on threads: {team.workers} x {team.threads} (workers x threads)")
    return team
