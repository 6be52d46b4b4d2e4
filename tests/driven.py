"""A widget in this process, whose controls a test sets as a browser would."""

from unittest.mock import patch

import ipywidgets

from minibert_course.views.widgets import live


def driven(widget, *arguments, **options):
    """What is displayed, and the parts: the controls, then the words and the picture."""
    with patch.object(live, "display") as display:
        widget(*arguments, **options)
    bundle = display.call_args.args[0]
    model_id = bundle["application/vnd.jupyter.widget-view+json"]["model_id"]
    box = ipywidgets.widget_serialization["from_json"](f"IPY_MODEL_{model_id}", None)
    return bundle, box.children
