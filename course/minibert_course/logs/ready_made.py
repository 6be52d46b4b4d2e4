"""For authors: `python -m minibert_course.logs.ready_made` stores the vectors and the glossary."""

from minibert_course.common.files import course_file
from minibert_course.data.sentence_encoder import store_ready_made
from minibert_course.logs.cards import Cards, places
from minibert_course.logs.glossary_page import glossary_page
from minibert_course.logs.parsing.roles import examples
from minibert_course.logs.search import passages


def texts() -> list[str]:
    prompts = [*places(), *(p for format in Cards().formats().values() for p in format.prompts)]
    lists = [*examples().values(), *(prompt.wordings for prompt in prompts)]
    return [text for text, _ in passages()] + [text for each in lists for text in each]


if __name__ == "__main__":
    course_file("lessons", "glossary.md").write_bytes(glossary_page().encode())
    store_ready_made(texts())
