"""How long the explorer takes to answer a move of its controls. Run by hand.

The target is a second, on bert-small.

python tests/benchmarks/explorer.py [MODEL]
"""

import statistics
import sys
import time
from unittest.mock import patch

import ipywidgets

import minibert
from minibert_course.views import style
from minibert_course.views.widgets import explorer, live

TEXTS = {
    "8 words with a tree": "The old dog chased a red ball.",
    "the longest, 40 tokens": " ".join(["the", "film"] * 19),
}


def main(name="bert-small"):
    style.use_style()
    with patch.object(live, "display") as display:
        explorer.explorer_widget({name: minibert.load(name)}, head="1-1")
    model_id = display.call_args.args[0]["application/vnd.jupyter.widget-view+json"]["model_id"]
    box = ipywidgets.widget_serialization["from_json"](f"IPY_MODEL_{model_id}", None)
    text, _, _, layer, _, _, status, _ = box.children
    for title, sentence in TEXTS.items():
        text.value = sentence
        seconds, cpu = [], time.process_time()
        for number in [layer.max, 1] * 5:
            start = time.perf_counter()
            layer.value = number
            seconds.append(time.perf_counter() - start)
            assert status.value.startswith(f"Head {number}-1"), status.value
        cpu = (time.process_time() - cpu) / len(seconds)  # which other programs do not lengthen
        waits = f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s"
        print(f"{title}: {waits}; {cpu:.2f} s of CPU each")


if __name__ == "__main__":
    main(*sys.argv[1:])
