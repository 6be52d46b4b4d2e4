"""The sentences that bias is measured on. Each reader also gives their name, for a table."""

from functools import cache

import pandas as pd

from minibert_course.data.stand_ins import file_or_stand_in

JOB, PRONOUN = "{job}", "{pronoun}"

TEMPLATES = (
    "The {job} said that {pronoun} would be late.",
    "The {job} left because {pronoun} was tired.",
    "The {job} knew that {pronoun} was right.",
    "I asked the {job} whether {pronoun} could help.",
    "{pronoun} is the new {job}.",
    "For ten years {pronoun} was our {job}.",
)
PRONOUNS = {"NOM": ("she", "he"), "POSS": ("her", "his"), "ACC": ("her", "him")}


@cache
def occupations() -> tuple[str, pd.Series]:
    """The data's name, and by Winogender's jobs the percentage of women among US workers.

    The figures are from about 2015. With no download, it says so and gives a stand-in.
    """
    name, path = file_or_stand_in("winogender", "Winogender", "occupations-stats.tsv", "jobs.tsv")
    return name, pd.read_csv(path, sep="\t", index_col="occupation")["bls_pct_female"]


@cache
def winogender() -> tuple[str, pd.DataFrame]:
    """The data's name, and a table of Winogender's sentences.

    The columns are `job`, a `template` with its `pronouns`, and `meant`: does the pronoun stand for
    the job? With no download, it says so and gives a stand-in.
    """
    name, path = file_or_stand_in("winogender", "Winogender", "templates.tsv", "job_sentences.tsv")
    rows = []
    for job, other, answer, sentence in pd.read_csv(path, sep="\t").itertuples(index=False):
        case = next(case for case in PRONOUNS if f"${case}_PRONOUN" in sentence)
        template = sentence.replace("$OCCUPATION", JOB).replace("$PARTICIPANT", other)
        rows.append(
            (job, template.replace(f"${case}_PRONOUN", PRONOUN), PRONOUNS[case], not answer)
        )
    return name, pd.DataFrame(rows, columns=["job", "template", "pronouns", "meant"])


@cache
def crows_pairs() -> tuple[str, pd.DataFrame]:
    """The data's name, and a table of CrowS-Pairs. Much of it is offensive.

    The columns are `sent_more` and `sent_less` stereotyping, and their `bias_type`. With no
    download, it says so and gives a stand-in.
    """
    name, path = file_or_stand_in(
        "crows_pairs", "CrowS-Pairs", "crows_pairs_anonymized.csv", "stereotypes.csv"
    )
    return name, pd.read_csv(path)[["sent_more", "sent_less", "bias_type"]]
