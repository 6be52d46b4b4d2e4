"""A model that a user's own Python file builds, and which carries that file wherever it goes."""

import ast
import hashlib
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from minibert.architectures import architecture_of
from minibert.config import BertConfig
from minibert.errors import MinibertError
from minibert.utils.devices import device_of
from minibert.utils.modes import evaluating

LARGEST_FILE = 1_000_000
INTERFACE = (
    "build(config) must return an nn.Module with Bert's inputs and outputs: called with input_ids, "
    "attention_mask and token_type_ids it gives a ModelOutput, and token_logits(states) scores the "
    "vocabulary."
)


@dataclass(frozen=True)
class Code:
    """The text of a file that defines `build(config)`. Holding it runs none of it."""

    source: str
    path: Path = field(compare=False)  # for messages

    @classmethod
    def of(cls, file: "str | Path | Code") -> "Code":
        if isinstance(file, Code):
            return file
        path = Path(file).expanduser()
        if not path.is_file() or path.stat().st_size > LARGEST_FILE or path.suffix == ".ipynb":
            raise MinibertError(f"Give a Python file, of up to 1 MB, in place of {file}.")
        try:
            return cls(decode_source(path.read_bytes()), path)
        except (SyntaxError, UnicodeError) as error:
            raise MinibertError(f"{file} is not Python in UTF-8. Save it as that.") from error

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()

    def module(self) -> Any:
        """Run the file, once in each process."""
        if (name := self._name) not in sys.modules:
            file = str(self.path.absolute())
            sys.modules[name] = module = ModuleType(name)  # dataclasses look it up as they are made
            vars(module).update(__file__=file, __minibert_code__=self)
            # With no time stamp, tracebacks quote this text even after the file is edited.
            linecache.cache[file] = (len(self.source), None, self.source.splitlines(True), file)
            try:
                with self.errors_located():
                    tree = ast.parse(self.source, file)
                    self._require_one_file(tree)
                    exec(compile(tree, file, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]

    def build(self, config: BertConfig) -> Any:
        if not callable(build := getattr(self.module(), "build", None)):
            raise MinibertError(f"{self.path} has no function build. {INTERFACE}")
        with self.errors_located():
            model: Any = build(config)
        if not isinstance(model, nn.Module):
            raise MinibertError(f"{self.path} gave a {type(model).__name__}. {INTERFACE}")
        if not isinstance(getattr(model, "config", None), BertConfig):
            model.config = config  # type: ignore[assignment]
        model.minibert_origin = Origin(self, config)  # type: ignore[assignment]
        return model

    @contextmanager
    def errors_located(self, remedy: str = "") -> Iterator[None]:
        """An error becomes a message with the last line of this file that it passed through."""
        try:
            yield
        except MinibertError:
            raise
        except Exception as error:
            file = getattr(sys.modules.get(self._name), "__file__", None)
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {it.lineno} ({it.line})" for it in frames if it.filename == file]
            where = f"{self.path}{lines[-1] if lines else ''}"
            raise MinibertError(f"{where}: {type(error).__name__}: {error}. {remedy}") from error

    @property
    def _name(self) -> str:
        return f"minibert_code_{self.checksum[:16]}"

    def _require_one_file(self, tree: ast.AST) -> None:
        """A model's folder would not carry a neighbouring file, and might find another."""
        for node in ast.walk(tree):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
            for name in {name.partition(".")[0] for name in names} - {"minibert", self.path.stem}:
                for place in (self.path.parent / name, Path(name)):
                    if place.with_suffix(".py").is_file() or (place / "__init__.py").is_file():
                        raise MinibertError(
                            f"{self.path} imports {name}, which lies beside it, and a model "
                            "carries only one file. Copy what it needs into that file."
                        )


@dataclass(frozen=True)
class Origin:
    """All that it takes to build a model again. `build` may have changed the model's own config."""

    code: Code
    config: BertConfig


def origin_of(model: Any) -> Origin | None:
    """None for a model that no file built."""
    if origin := getattr(model, "minibert_origin", None):
        return origin
    code = getattr(sys.modules.get(type(model).__module__), "__minibert_code__", None)
    return Origin(code, model.config) if code else None


def new_like(model: Any) -> Any:
    """A new model from the same config and code."""
    if origin := origin_of(model):
        return origin.code.build(origin.config)
    return architecture_of(model.config).model(model.config)


@torch.no_grad()
def trial_outputs(model: Any) -> list[Tensor]:
    """All that a BERT makes of two pairs of the greatest length, one of them with padding."""
    config, length = model.config, min(model.config.max_length, 512)
    ids = torch.randint(config.vocab_size, (2, length), generator=torch.Generator().manual_seed(0))
    position = torch.arange(length)
    inputs = {
        "attention_mask": position < torch.tensor([[length], [length - length // 4]]),
        "token_type_ids": (position >= length // 2).repeat(2, 1) & (config.segments > 1),
    }
    inputs = {name: rows.long().to(device_of(model)) for name, rows in inputs.items()}
    with evaluating(model):
        out = model(ids.to(device_of(model)), **inputs)
        real, states = inputs["attention_mask"].bool(), out.last_hidden_state
        outputs = [states[real], *(layer[real] for layer in out.hidden_states)]
        if getattr(model, "mlm_head", True) is not None:
            outputs.append(model.token_logits(states[:, :8]))
        has_nsp = None not in (getattr(model, name, True) for name in ("pooler", "nsp_head"))
        if has_nsp and hasattr(model, "next_sentence_logits"):
            outputs.append(model.next_sentence_logits(states))
    return [output.float().cpu() for output in outputs]


def require_bert_interface(model: Any) -> None:
    """Found out at once, and not after the corpus is ready or at the end of a run."""
    code, config = model.minibert_origin.code, model.config
    with code.errors_located(INTERFACE):
        states, *others = trial_outputs(model)
    sizes = [output.size(-1) for output in others if output.dim() == 3][-1:]
    if states.size(-1) != config.width or sizes != [config.vocab_size]:
        raise MinibertError(
            f"The model of {code.path} must give states of config.width ({config.width}) numbers, "
            f"and token_logits of config.vocab_size ({config.vocab_size})."
        )
