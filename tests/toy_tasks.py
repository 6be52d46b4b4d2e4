"""A task of each shape that one word decides, in the vocabulary of the tests' corpus."""

import random

from minibert.tasks import Answer, Example, Task

FILLERS = ["the", "old", "river", "garden", "near", "by"]


def toy_task(shape, train=60):
    rng = random.Random(0)

    def around(word):
        words = rng.choices(FILLERS, k=rng.randint(1, 4))
        words.insert(rng.randint(0, len(words)), word)
        return " ".join(words)

    def example(index):
        animal = ("cat", "dog")[index % 2]
        text, other = around(animal), around("barn")
        if shape == "tagging":
            tags = ["B-ANIMAL" if word == animal else "O" for word in text.split()]
            return Example(words=tuple(text.split()), label=tuple(tags))
        if shape == "spans":
            return Example(text=other, pair=text, label=(Answer(animal, text.index(animal)),))
        if shape == "choice":
            choices = [around("owl") for _ in range(rng.randint(1, 2))]
            choices.insert(index % 2, text)
            return Example(text=other, choices=tuple(choices), label=index % 2)
        label = 10.5 + 30 * (index % 2) if shape in ("regression", "similarity") else animal
        if shape in ("single", "regression"):
            return Example(text=text, label=label)
        return Example(text=other, pair=text, label=label)

    examples = [example(index) for index in range(train + 20)]
    return Task(name="toy", shape=shape, train=examples[:train], test=examples[train:])
