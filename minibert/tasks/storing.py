"""A tuned model's folder: an ordinary checkpoint of its body, task.json and head.safetensors.

transformers' fine-tuned BERTs are read and written too.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from minibert.checkpoints import huggingface, their_names
from minibert.checkpoints.huggingface import Weights
from minibert.checkpoints.loading import load, read_weights, reading, write_checkpoint, write_export
from minibert.checkpoints.rebuilding import as_library_bert, differences, require_rebuildable
from minibert.checkpoints.sources import locate
from minibert.config import BertConfig, ModernBertConfig, RobertaConfig, is_bert
from minibert.data.examples import CLASSIFYING, SCORING
from minibert.errors import MinibertError
from minibert.tasks.model import Spec, TaskModel
from minibert.tasks.shapes import MODELS
from minibert.utils.folders import new_folder, write_file, write_json

FORMAT = 2  # 1 has no "valid_tags"
TASK, HEAD = "task.json", "head.safetensors"
# For each shape, how the name of transformers' class ends.
CLASSES = {
    **dict.fromkeys((*CLASSIFYING, *SCORING), "ForSequenceClassification"),
    "choice": "ForMultipleChoice",
    "tagging": "ForTokenClassification",
    "spans": "ForQuestionAnswering",
}
ENCODERS = ("bert", *their_names.ROBERTAS, "distilbert", "modernbert")
MODERNBERT_POOLINGS = {"first": "cls", "mean": "mean"}


def save_tuned(tuned: TaskModel, folder: str | Path) -> None:
    """Write `tuned` into `folder`, for `load_tuned`. `minibert.load` gives its backbone alone.

    Raises MinibertError unless the folder is new or empty, and the model would load as itself.
    """
    require_rebuildable(tuned.body)
    _require_our_head(tuned)
    with new_folder(Path(folder)) as draft:
        write_tuned(tuned, draft)


def write_tuned(tuned: TaskModel, folder: Path) -> None:
    write_checkpoint(tuned.body, tuned.tokenizer, folder)
    write_file(folder / HEAD, safetensors.torch.save(_new_weights(tuned)))
    write_json(folder / TASK, {"format": FORMAT, **asdict(tuned.spec)})


def is_tuned(name: str | Path) -> bool:
    folder = locate(name, weights=False)
    return (folder / TASK).exists() or _their_spec(name, folder) is not None


def load_tuned(name: str | Path, *, trust_code: bool = False) -> TaskModel:
    """The TaskModel in the folder or Hub model `name`, in eval mode.

    It reads what `save_tuned` or `minibert finetune` wrote, or a BERT fine-tuned in transformers.
    `trust_code` is as in `minibert.load`.
    Raises MinibertError if the model cannot be found, is damaged or not trusted, or is not tuned.
    """
    if not is_tuned(name):
        raise MinibertError(
            f"{name} has not been fine-tuned for a task, or is not a BERT. "
            "Run `minibert finetune` first."
        )
    folder, (body, tokenizer) = locate(name), load(name, trust_code=trust_code)
    if spec := _their_spec(name, folder):
        theirs, head = read_weights(name, folder), _their_head(body.config, spec.shape)
        with reading(name, folder / "config.json"):
            weights = {f"head.{leaf}": theirs[f"{head}.{leaf}"] for leaf in ("weight", "bias")}
    else:
        with reading(name, folder / TASK) as path:
            stored = json.loads(path.read_bytes())
            if stored.pop("format") > FORMAT:
                raise MinibertError("A newer minibert saved it. Upgrade minibert.")
            spec = Spec(**stored)
        with reading(name, folder / HEAD) as path:
            weights = safetensors.torch.load_file(path)
    with reading(name, folder / (HEAD if (folder / TASK).exists() else "config.json")):
        tuned = MODELS[spec.shape](body, tokenizer, spec)
        tuned.load_state_dict({key: weights[key] for key in _new_weights(tuned)}, strict=False)
    return tuned.eval()


def export_tuned(tuned: TaskModel, folder: str | Path) -> None:
    """Write `tuned` into `folder`, for a transformers pipeline to open.

    Raises MinibertError unless the folder is new or empty, and the model is a BERT that reads its
    top layer and pools by [CLS]; a ModernBERT may pool by the mean.
    """
    body, spec = tuned.body, tuned.spec
    is_modern = isinstance(body.config, ModernBertConfig)
    pools_as_bert = (
        tuned.pooling in (MODERNBERT_POOLINGS if is_modern else ["first"]) and tuned.pooler is None
    )
    if not is_bert(body) or spec.mix or (tuned.pools and not pools_as_bert):
        raise MinibertError(
            "transformers has a class only for a fine-tuned BERT that reads its top layer and "
            "pools by [CLS]. Use this model with `minibert predict`."
        )
    _require_our_head(tuned)
    body, head = as_library_bert(body), _their_head(body.config, spec.shape)
    unused = ("mlm_head", "nsp_head", *([] if tuned.pools else ["pooler"]))
    kept = {name: w for name, w in body.state_dict().items() if not name.startswith(unused)}
    weights = huggingface.weights_to(kept, body.config) | {
        f"{head}.weight": spec.spread * tuned.head.weight.detach(),
        f"{head}.bias": spec.spread * tuned.head.bias.detach() + spec.centre,
    }
    if head == "classifier.out_proj":
        weights = {name.replace("roberta.pooler.", "classifier."): w for name, w in weights.items()}
    config = huggingface.config_to(body.config)
    config["architectures"] = [config["architectures"][0].partition("For")[0] + CLASSES[spec.shape]]
    if is_modern and tuned.pools:
        config["classifier_pooling"] = MODERNBERT_POOLINGS[tuned.pooling]
    if labels := ["score"] if spec.shape in SCORING else list(map(str, spec.labels)):
        config["id2label"] = dict(enumerate(labels))
        config["label2id"] = {label: index for index, label in enumerate(labels)}
    if spec.shape in SCORING:
        config["problem_type"] = "regression"
    if spec.valid_tags:
        config["valid_tags"] = True  # for load_tuned: transformers leaves decoding to its caller
    write_export(config, weights, tuned.tokenizer, Path(folder))


def _their_head(config: BertConfig, shape: str) -> str:
    if isinstance(config, RobertaConfig) and shape in (*CLASSIFYING, *SCORING):
        return "classifier.out_proj"
    if shape == "spans" and not isinstance(config, ModernBertConfig):
        return "qa_outputs"
    return "classifier"


def _require_our_head(tuned: TaskModel) -> None:
    with torch.random.fork_rng(devices=[]):
        fresh = MODELS[tuned.spec.shape](tuned.body, tuned.tokenizer, tuned.spec)
    fresh.dev_scores, fresh.peak_rate, fresh.added = tuned.dev_scores, tuned.peak_rate, tuned.added
    if difference := next(differences(tuned, fresh), None):
        raise MinibertError(f"This model would not load as itself: {difference}.")


def _new_weights(tuned: TaskModel) -> Weights:
    return {n: w.cpu() for n, w in tuned.state_dict().items() if not n.startswith("body.")}


def _their_spec(name: str | Path, folder: Path) -> Spec | None:
    """Their classifiers do not say whether they read pairs, so each takes one text or two."""
    with reading(name, folder / "config.json") as path:
        config: dict[str, Any] = json.loads(path.read_bytes())
        kinds = config.get("architectures") or [] if config.get("model_type") in ENCODERS else []
        shape = next(
            (it for it, end in CLASSES.items() for kind in kinds if kind.endswith(end)), None
        )
        if config.get("problem_type") == "multi_label_classification":
            raise MinibertError(
                "It gives a text several labels. Open it with transformers instead."
            )
        names = config.get("id2label", {"0": "LABEL_0", "1": "LABEL_1"})
        labels = [names[index] for index in sorted(names, key=int)]
    if not shape:
        return None
    if shape == "single" and len(labels) == 1:
        shape = "regression"
    by_mean = config["model_type"] == "modernbert" and config.get("classifier_pooling") == "mean"
    pooling, valid_tags = "mean" if by_mean else "first", config.get("valid_tags") is True
    return Spec(shape=shape, labels=labels, valid_tags=valid_tags, pooling=pooling)
