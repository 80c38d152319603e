"""Choosing the learner that some settings ask for, and refusing settings that cannot apply."""

from distboost.boosting.protocols import Learner, Threads
from distboost.boosting.stumps.learner import StumpLearner
from distboost.boosting.trees.learner import TreeLearner
from distboost.features.haar import HaarFeatures
from distboost.types.dataset import ImageSchema, Schema, TrainingData
from distboost.types.errors import DistboostError
from distboost.types.settings import Settings, flag


def check_settings(schema: Schema, settings: Settings, device: str, source: str) -> None:
    """Refuse settings that cannot apply to this data or this device."""
    if device != "cpu" and (settings.depth or not isinstance(schema, ImageSchema)):
        what = "trees" if settings.depth else "tables"
        raise DistboostError(f"--device {device} has kernels only for stumps on filters (--preset classic), not {what}")
    if isinstance(schema, ImageSchema):
        channels = settings.channels if settings.depth else None
        if not len(HaarFeatures(schema.shape, channels, settings.kinds, settings.cell_size).kinds):
            raise DistboostError(
                f"{source}: images of {schema.shape[0]}x{schema.shape[1]} are too small for any filter with cells of "
                f"{settings.cell_size[0]} pixels or more (--cell-size)"
            )
        return
    for name in ("depth", "filters", "cell_size", "one_sided"):
        if getattr(settings, name) != getattr(Settings, name):
            what = "trees (--preset fast or best, --depth) need" if name == "depth" else f"{flag(name)} needs"
            raise DistboostError(f"{source}: is a table, but {what} images; if its columns are pixels, add --size HxW")


def new_learner(data: TrainingData, settings: Settings, pool: Threads, local_gpus: int = 0) -> Learner:
    """Prepare the data for the learner that the settings ask for."""
    return TreeLearner(data, settings, pool) if settings.depth else StumpLearner(data, settings, local_gpus)
