"""Paper cards, log formats, and the log that is made of the two. All are TOML files."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, RootModel, ValidationError, model_validator

from minibert.errors import MinibertError
from minibert_course.common.files import course_file
from minibert_course.common.syllabus import LOG, Work

FOLDER = "readings"
Id = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,40}$")]  # it becomes part of a grade id


class Data(BaseModel, frozen=True, extra="forbid"):
    pass


class PaperClaim(Data, frozen=True):
    text: str
    figure: str
    unit: str = ""
    id: str = ""  # of the row in that lesson's claims table


class Card(Data, frozen=True):
    title: str
    citation: str
    link: str
    format: str
    read: str
    skip: str = ""
    inherits: str = ""
    claims: tuple[PaperClaim, ...] = ()


class Prompt(Data, frozen=True):
    """`cues` are other wordings of it, and `topics` the lists in examples.toml that answer it."""

    id: Id
    title: str
    text: str
    part: str = ""
    kind: Literal["answer", "retelling", "confusions", "questions", "nothing"] = "answer"
    cues: tuple[str, ...] = ()
    headings: tuple[str, ...] = ()  # as cues
    topics: tuple[str, ...] = Field(default=(), exclude=True)  # not stored in a notebook

    @property
    def wordings(self) -> list[str]:
        return [it for it in (self.text, self.title, *self.cues, *self.headings) if it]


class Prompts(Data, frozen=True):
    prompts: tuple[Prompt, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _ids_differ(self) -> Self:
        if len({prompt.id for prompt in self.prompts}) < len(self.prompts):
            raise ValueError("two prompts have the same id")
        if any(re.fullmatch("quality|hand-in|predict-.*", prompt.id) for prompt in self.prompts):
            raise ValueError("the ids quality, hand-in and predict-... are taken")
        return self


class Format(Prompts, frozen=True):
    about: str
    rubric: tuple[str, ...] = Field(min_length=1)
    marked_out_of: int | None = None
    inferred: bool = False  # people write it freely, so a file may lack any prompt
    per_paper: bool = False  # its prompts come round again for each paper


class PredictionPrompt(Data, frozen=True):
    """`sides` name the `measured` and the `baseline` of the lesson's claim, in that order."""

    claim: Id
    question: str
    sides: tuple[str, str]
    better: Literal["lower", "higher"]
    scale: str
    margin: float

    @property
    def id(self) -> str:
        return f"predict-{self.claim}"

    @property
    def options(self) -> dict[str, str]:
        """By the alphabet, so that the order does not give the paper's favourite away."""
        return dict(zip("AB", sorted(self.sides, key=str.lower), strict=True))

    def as_prompt(self, number: int) -> Prompt:
        a, b = self.options.values()
        text = (
            f"{self.question} Which does better: **A**, {a}, or **B**, {b}? By how many "
            f"{self.scale}? A gap of up to {self.margin:g} is a **tie**."
        )
        return Prompt(id=self.id, title=f"Prediction {number}", text=text)


class Plan(Data, frozen=True):
    """`only` lists the parts, or the prompts, of the format that this log asks for."""

    papers: tuple[str, ...] = Field(min_length=1)
    format: str
    only: tuple[str, ...] = ()
    read: str = ""
    predictions: tuple[PredictionPrompt, ...] = ()


class Log(Data, frozen=True):
    """All that it takes to write one log's notebook, and to read it again."""

    name: str
    cards: tuple[Card, ...]
    plan: Plan
    format: Format

    @property
    def asked(self) -> list[Prompt]:
        only = set(self.plan.only)
        return [p for p in self.format.prompts if not only or only & {p.id, p.part}]

    @property
    def prediction_prompts(self) -> list[Prompt]:
        return [it.as_prompt(number) for number, it in enumerate(self.plan.predictions, start=1)]

    @property
    def optional(self) -> list[Prompt]:
        asked = {prompt.id for prompt in self.asked}
        return [place for place in places() if place.id not in asked]


D = TypeVar("D", bound=BaseModel)


def read_file(path: Path, kind: type[D]) -> D:
    try:
        return kind.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        problems = [
            f"{' '.join(str(p + 1 if isinstance(p, int) else p) for p in it['loc'])}: {it['msg']}"
            for it in error.errors()
        ]
        raise MinibertError(f"{path} has a mistake. {problems[0].lstrip(': ')}.") from None
    except ValueError as error:
        raise MinibertError(f"{path} is not TOML in UTF-8: {error}") from None


@cache
def read_readings(name: str, kind: Any) -> Any:
    """One of the course's own files, as a value of the type `kind`."""
    return read_file(course_file("course", FOLDER, name), RootModel[kind]).root


def places() -> tuple[Prompt, ...]:
    return read_readings("places.toml", Prompts).prompts


class Cards:
    """The course's files, and over them any of the same name in a class folder."""

    def __init__(self, classroom: Path | None = None) -> None:
        self.folders = [course_file("course", FOLDER), *([classroom / FOLDER] if classroom else [])]

    def cards(self) -> dict[str, Card]:
        return {name: read_file(path, Card) for name, path in self._files("papers").items()}

    def formats(self) -> dict[str, Format]:
        return {name: read_file(path, Format) for name, path in self._files("formats").items()}

    def log(self, work: Work) -> Log:
        """A paper that no unit reads has a log too: its card, in the card's format."""
        stem = work.name.removesuffix(LOG)
        if path := self._files("logs").get(stem):
            plan = read_file(path, Plan)
        else:
            plan = Plan(papers=(stem,), format=self._one("papers", stem, Card).format)
        format = self._one("formats", plan.format, Format)
        if unknown := set(plan.only) - {name for p in format.prompts for name in (p.id, p.part)}:
            raise MinibertError(f"{path}: {plan.format} has no part or prompt {min(unknown)!r}.")
        cards = tuple(self._one("papers", paper, Card) for paper in plan.papers)
        return Log(name=work.name, cards=cards, plan=plan, format=format)

    def _files(self, kind: str) -> dict[str, Path]:
        paths = (path for folder in self.folders for path in sorted(folder.glob(f"{kind}/*.toml")))
        return {path.stem.lower(): path for path in paths if not path.name.startswith(".")}

    def _one(self, kind: str, name: str, model: type[D]) -> D:
        if name.lower() not in (files := self._files(kind)):
            raise MinibertError(
                f"There is no {name}.toml in {FOLDER}/{kind}. Choose from {', '.join(files)}."
            )
        return read_file(files[name.lower()], model)
