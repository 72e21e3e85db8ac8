"""CLIPScore as the paper has it: 100 × the cosine of caption and image, floored at 0, with no weight or prefix."""

from pathlib import Path

from vlbicle.builders.store.dataset import Dataset
from vlbicle.common.journal import appending
from vlbicle.common.models.embedders import Embedder, Features, by_length, load_embedder, unit
from vlbicle.common.progress import progress
from vlbicle.evaluator.models.base import even_parts
from vlbicle.evaluator.runs.experiment import Experiment
from vlbicle.evaluator.runs.grades import clipscores_path, read_clipscores, read_graders
from vlbicle.spec.formats.runs import ClipScore, Graders, ModelIdentity

NO_EMBEDDER = "none"


def clipscores(texts: Features, images: Features) -> list[float]:
    return [100 * max(float(cosine), 0.0) for cosine in (unit(texts) * unit(images)).sum(-1)]


def add_clipscores(experiment: Experiment, folder: Path, dataset: Dataset, embedder: str) -> Graders:
    """Compute the CLIPScores that the folder lacks from this embedder, and return the graders that name it."""
    graders = read_graders(folder)
    source = str(Path(embedder).resolve()) if Path(embedder).exists() else embedder
    if graders.embedder and graders.embedder_source == source and not _unscored(experiment, folder, graders.embedder):
        return graders
    model = load_embedder(embedder)
    _score(experiment, folder, dataset, model)
    return Graders(embedder=model.identity, embedder_source=source)


def _unscored(experiment: Experiment, folder: Path, embedder: ModelIdentity) -> list[tuple[str, str]]:
    stored = read_clipscores(clipscores_path(folder, embedder, experiment))
    return [(key, text) for key, text in experiment.captions() if text not in stored[key]]


def _score(experiment: Experiment, folder: Path, dataset: Dataset, model: Embedder) -> None:
    if not (todo := _unscored(experiment, folder, model.identity)):
        return
    wanted = {key for key, _ in todo}
    queries = [query for query in experiment.samples.queries if query["id"] in wanted]
    images = model.images([query["image_sha256"] for query in queries], dataset.image)
    place = {query["id"]: at for at, query in enumerate(queries)}
    with (
        appending(clipscores_path(folder, model.identity, experiment)) as journal,
        progress("CLIPScore", len(todo)) as advance,
    ):
        for part in even_parts(sorted(todo, key=lambda pair: by_length(pair[1])), 256):
            scores = clipscores(model.texts([text for _, text in part]), images[[place[key] for key, _ in part]])
            journal.append(
                ClipScore(id=key, caption=text, score=s) for (key, text), s in zip(part, scores, strict=True)
            )
            advance(len(part))
