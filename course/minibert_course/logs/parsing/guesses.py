"""What a student predicted, read from their own words. In doubt it is left as they wrote it."""

import re
from dataclasses import dataclass
from statistics import mean

from minibert_course.logs.cards import PredictionPrompt
from minibert_course.logs.parsing import english
from minibert_course.logs.parsing.phrases import STOP_WORDS

TIE = "a tie"
NAME = r"\{([ABT])\}"  # a side or a tie, however it was written
LETTER = r"(?<![\w{'’<-])[AB](?![\w}'’-])|^\W?[ab](?=[^\w\s'’>]| by| \d|$)"
ARTICLE = r"(?:^|(?<=[.:] ))A (?!by|wins|will|is|should|beats|does|has|gets|loses|and|or)(?=[a-z])"
NUMBER = r"(\d+(?:[.,]\d+)?|(?<!\w)\.\d+)"
GAP = rf"{NUMBER}(?: ?(?:-|–|to) ?{NUMBER})?(?P<share> ?(?:%|percent|per cent|x\b|times))?"
BY = rf"\b(?:by|gap)\b[^\d{{]{{0,20}}?{GAP}"
BARE = rf"(?:{NAME}|\W|about|roughly|nats?|points?)*?(?:{GAP}(?:\W|nats?|points?)*)?"
CLAUSES = r"(?:;|\.(?= )|,? so |,? but )(?! ?(?:by |about )?[\d.])"


@dataclass(frozen=True)
class Guess:
    text: str
    winner: str | None  # one of the sides, or TIE; none if it cannot be told
    gap: float | None = None

    def __str__(self) -> str:
        if self.winner is None:
            return f"“{' '.join(self.text.split())[:200]}”"
        return self.winner + (f", by {self.gap:.2g}" if self.gap is not None else "")


def read_guess(prediction: PredictionPrompt, text: str) -> Guess:
    clause = _deciding_clause(_with_names(prediction, text))
    letter = _winner(clause, prediction.better)
    if letter not in prediction.options:
        return Guess(text, TIE if letter else None)
    gap = re.search(BY, clause) or (re.fullmatch(BARE, clause) and re.search(GAP, clause))
    if not gap or (gap["share"] and not ("points" in prediction.scale and "%" in gap["share"])):
        return Guess(text, prediction.options[letter])
    size = mean(float(number.replace(",", ".")) for number in gap.group(1, 2) if number)
    return Guess(text, prediction.options[letter], size)


def _with_names(prediction: PredictionPrompt, text: str) -> str:
    """Up to the reason, which may well name the other side, and with {A}, {B} and {T} put in."""
    said = " ".join(re.sub(r"~~.*?~~|[*_`{}]", "", text[:500]).split())
    said = re.split(r"(?i)\b(?:because|since|why:)", said)[0]
    said = re.sub(LETTER, lambda found: f"{{{found[0][-1].upper()}}}", re.sub(ARTICLE, "", said))
    names = {side: letter for letter, side in prediction.options.items()}
    for side, other in (prediction.sides, prediction.sides[::-1]):
        own = [
            word for word in side.split() if word not in other.split() and word not in STOP_WORDS
        ]
        for word in filter(str.isalpha, own):
            names[f"{word}(?= (?:by|wins|should win|will win))"] = names[side]
    for name in sorted(names, key=lambda name: (name not in prediction.sides, -len(name))):
        pattern = re.escape(name) if name in prediction.sides else name
        for digit, word in enumerate(english.NUMBERS, start=1):
            pattern = re.sub(rf"^(?:{word}|{digit})(?=\\ )", f"(?:{word}|{digit})", pattern)
        said = re.sub(rf"(?i)\b{pattern}s?\b", f"{{{names[name]}}}", said)
    return re.sub(english.EVEN, "{T}", re.sub(r"\w+(?!})", lambda word: word[0].lower(), said))


def _deciding_clause(said: str) -> str:
    naming = [clause for clause in re.split(CLAUSES, said) if re.search(NAME, clause)]
    if with_gap := [clause for clause in naming if re.search(BY, clause)]:
        return with_gap[0] if len(with_gap) == 1 else ""
    others = set(re.findall(NAME, " ".join(naming[1:]))) - {"T"}
    return naming[0] if naming and others <= set(re.findall(NAME, naming[0])) else ""


def _winner(clause: str, better: str) -> str | None:
    names = list(dict.fromkeys(re.findall(NAME, clause)))
    sides, by = [name for name in names if name != "T"], re.search(BY, clause)
    if not names or re.search(english.HEDGED, clause):
        return None
    if "T" in names and not (by and len(sides) == 1):
        return "T" if len(sides) != 1 else None
    worse = "higher" if better == "lower" else "lower"
    loses = re.search(rf"{english.LOSES}|\b{worse}\b", clause)
    compares = loses or re.search(rf"{english.WINS}|\b{better}\b", clause)
    if not (compares or (len(sides) == 1 and (by or re.fullmatch(BARE, clause)))):
        return None
    return "AB".replace(sides[0], "") if loses else sides[0]
