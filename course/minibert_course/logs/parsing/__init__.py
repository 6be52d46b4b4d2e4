"""From a log's text to its prompts, answers, questions, confusions and predictions."""
