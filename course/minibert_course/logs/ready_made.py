"""For authors: `python -m minibert_course.logs.ready_made` stores the course's vectors."""

from minibert_course.data.sentence_encoder import store_ready_made
from minibert_course.logs.cards import Cards, places
from minibert_course.logs.parsing.meaning import examples
from minibert_course.logs.search import passages


def texts() -> list[str]:
    prompts = [*places(), *(p for format in Cards().formats().values() for p in format.prompts)]
    lists = [*examples().values(), *(prompt.wordings for prompt in prompts)]
    return [text for text, _ in passages()] + [text for each in lists for text in each]


if __name__ == "__main__":
    store_ready_made(texts())
