"""Fine-tuning: any of the models, on any of six shapes of task, through the one loop.

task = open_task("rotten_tomatoes").sample(train=1000)
tuned = finetune(*minibert.load("bert-small"), task)
tuned.score(task.test), baselines(task)
"""

from minibert.data.examples import Answer, Example, Task
from minibert.data.task_catalogue import open_task
from minibert.data.task_examples import read_examples
from minibert.tasks.counting import baselines
from minibert.tasks.language import language_model_loss, tune_language_model
from minibert.tasks.metrics import answer_f1, entities, entity_f1, exact_match, intervals, score
from minibert.tasks.model import Prediction, TaskModel
from minibert.tasks.storing import export_tuned, load_tuned, save_tuned
from minibert.tasks.tuning import finetune, task_model

__all__ = [
    "Answer",
    "Example",
    "Prediction",
    "Task",
    "TaskModel",
    "answer_f1",
    "baselines",
    "entities",
    "entity_f1",
    "exact_match",
    "export_tuned",
    "finetune",
    "intervals",
    "language_model_loss",
    "load_tuned",
    "open_task",
    "read_examples",
    "save_tuned",
    "score",
    "task_model",
    "tune_language_model",
]
