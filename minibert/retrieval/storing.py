"""An embedder's folder: an ordinary checkpoint, and embedder.json.

sentence-transformers' folders are read and written too.
"""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from minibert.checkpoints.loading import export, load, reading, write_checkpoint
from minibert.checkpoints.rebuilding import require_rebuildable
from minibert.checkpoints.sources import optional_files
from minibert.errors import MinibertError
from minibert.retrieval.embedder import LONGEST_DEFAULT_LENGTH, POOLINGS, Embedder
from minibert.utils.folders import new_folder, write_json

FORMAT = 1
EMBEDDER, MODULES = "embedder.json", "modules.json"
TRANSFORMER, MODEL = "sentence_bert_config.json", "config_sentence_transformers.json"
# The keys that every version of sentence-transformers reads.
POOLING_KEYS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
STAGES = ("Transformer", "Pooling", "Normalize")

log = logging.getLogger(__name__)

Json = dict[str, Any]
Find = Callable[[str], Path | None]


def load_embedder(name: str | Path, *, trust_code: bool = False) -> Embedder:
    """The Embedder in the folder or Hub model `name`, in eval mode.

    It reads what `save_embedder` or `minibert finetune` wrote, or a sentence-transformers model,
    with its pooling, normalisation, length and prompts. Any other BERT gives the mean of its top
    layer. `trust_code` is as in `minibert.load`.
    Raises MinibertError as `minibert.load` does, and for a model that we would compute otherwise.
    """
    body, tokenizer = load(name, trust_code=trust_code)
    find = optional_files(name)
    if file := find(EMBEDDER):
        with reading(name, file):
            stored = json.loads(file.read_bytes())
            if stored.pop("format") > FORMAT:
                raise MinibertError("A newer minibert saved it. Upgrade minibert.")
            return Embedder(body, tokenizer, **stored).eval()
    if file := find(MODULES):
        with reading(name, file):
            spec = _their_spec(find, json.loads(file.read_bytes()), body.config.max_length)
            return Embedder(body, tokenizer, **spec).eval()
    embedder = Embedder(body, tokenizer).eval()
    log.info("%s has no settings for embedding, so a text's vector is its top layer's mean.", name)
    return embedder


def is_embedder(name: str | Path) -> bool:
    return any(map(optional_files(name), (EMBEDDER, MODULES)))


def save_embedder(embedder: Embedder, folder: str | Path) -> None:
    """Write `embedder` into `folder`, for `load_embedder`. `minibert.load` gives its backbone.

    Raises MinibertError unless the folder is new or empty, and the model would load as itself.
    """
    require_rebuildable(embedder.body)
    with new_folder(Path(folder)) as draft:
        write_embedder(embedder, draft)


def write_embedder(embedder: Embedder, folder: Path) -> None:
    write_checkpoint(embedder.body, embedder.tokenizer, folder)
    write_json(folder / EMBEDDER, {"format": FORMAT, **asdict(embedder.spec)})


def export_embedder(embedder: Embedder, folder: str | Path) -> None:
    """Write `embedder` into `folder`, for sentence-transformers to open.

    Raises MinibertError as `minibert.export` does.
    """
    spec, stages = embedder.spec, STAGES[: 3 if embedder.spec.normalise else 2]
    modules = [
        {"idx": index, "name": str(index), "path": f"{index}_{stage}" if index else ""}
        | {"type": f"sentence_transformers.models.{stage}"}
        for index, stage in enumerate(stages)
    ]
    pooling: Json = {key: name in spec.pooling for name, key in POOLING_KEYS.items()}
    if list(spec.pooling) != [name for name in POOLINGS if name in spec.pooling]:
        pooling = {"pooling_mode": list(spec.pooling)}  # those keys cannot give an order
    names = {"text": "text", "query": "query", "passage": "document"}
    model = {
        "prompts": {names[role]: prompt for role, prompt in spec.prompts.items()},
        "default_prompt_name": "text" if "text" in spec.prompts else None,
        "similarity_fn_name": spec.similarity,
    }
    files = {
        MODULES: modules,
        TRANSFORMER: {"max_seq_length": embedder.length, "do_lower_case": spec.lower_case},
        MODEL: model | ({"truncate_dim": spec.dimensions} if spec.dimensions else {}),
        "1_Pooling/config.json": {"word_embedding_dimension": embedder.body.config.width} | pooling,
    }
    with new_folder(Path(folder)) as draft:
        export(embedder.body, embedder.tokenizer, draft)
        for module in modules[1:]:
            (draft / str(module["path"])).mkdir()
        for file, content in files.items():
            write_json(draft / file, content)


def _their_spec(find: Find, modules: list[Json], max_length: int) -> Json:
    stages = tuple(module["type"].rpartition(".")[2] for module in modules)
    if stages not in (STAGES, STAGES[:2]):
        raise _lacking(f"the modules {', '.join(stages)}")
    pooling = _read(find, f"{Path(modules[1]['path']).name}/config.json", needed=True)
    transformer, model = _read(find, TRANSFORMER), _read(find, MODEL)
    flagged = [name for name, key in POOLING_KEYS.items() if pooling.get(key)]
    modes = pooling.get("pooling_mode") or flagged
    theirs = model.get("prompts") or {}
    default = theirs.get(model.get("default_prompt_name"))
    passage = next(filter(None, map(theirs.get, ("document", "passage", "corpus"))), None)
    prompts = {"text": default, "query": theirs.get("query"), "passage": passage}
    prompts = {role: prompt for role, prompt in prompts.items() if prompt}
    if prompts and not pooling.get("include_prompt", True):
        raise _lacking("a pooling that leaves out the prompt")
    length = transformer.get("max_seq_length")
    length = length or _read(find, "tokenizer_config.json").get("model_max_length")
    return {
        "pooling": [modes] if isinstance(modes, str) else modes or ["mean"],
        "normalise": stages == STAGES,
        "length": min(length or LONGEST_DEFAULT_LENGTH, max_length),
        "dimensions": model.get("truncate_dim"),
        "lower_case": bool(transformer.get("do_lower_case")),
        "prompts": prompts,
        "similarity": model.get("similarity_fn_name") or "cosine",
    }


def _read(find: Find, file: str, *, needed: bool = False) -> Json:
    if not (path := find(file)):
        if needed:
            raise MinibertError(f"It has no {file}. Copy the whole folder again.")
        return {}
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise MinibertError(f"Its {file} is damaged. Copy the whole folder again.") from error


def _lacking(what: str) -> MinibertError:
    return MinibertError(
        f"It has {what}, which minibert lacks. Open it with sentence-transformers instead."
    )
