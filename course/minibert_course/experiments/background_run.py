"""The student's pre-training, as a `minibert pretrain` process that outlives any cell.

All that is known of it is in runs/, so it is found again after the kernel restarts.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import torch

from minibert.checkpoints.code import require_bert_interface
from minibert.config import BertConfig
from minibert.utils.folders import write_json
from minibert_course import workspace
from minibert_course.experiments.corpus import corpus_options
from minibert_course.workspace import my_code, my_model

FORMAT = 1
THREADS = torch.get_num_threads()  # the notebook's own, before it gives the run half of them


@dataclass(frozen=True)
class BackgroundRun:
    root: Path

    @property
    def folder(self) -> Path:
        return self.root / "runs" / my_model.NAME

    @property
    def exists(self) -> bool:
        return self.folder.with_suffix(".json").is_file()

    def launch(self, options: list[str]) -> None:
        command = [sys.executable, "-m", "minibert", "pretrain", "--out", str(self.folder)]
        self.folder.parent.mkdir(exist_ok=True)
        torch.set_num_threads(max(1, THREADS // 2))
        with self.folder.with_suffix(".log").open("wb") as log:
            process = psutil.Popen(
                [*command, "--resume", *options],
                cwd=self.root,
                env=os.environ
                | {"OMP_NUM_THREADS": str(THREADS - THREADS // 2), "PYTHONUTF8": "1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Out of the reach of the notebook's stop button.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        write_json(self.folder.with_suffix(".json"), {"format": FORMAT, "pid": process.pid})

    def process(self) -> psutil.Process | None:
        """None once it has ended. Its number may since have gone to another program."""
        with suppress(psutil.Error, OSError, ValueError):
            process = psutil.Process(
                json.loads(self.folder.with_suffix(".json").read_bytes())["pid"]
            )
            if str(self.folder) in process.cmdline():
                return process
        return None

    def record(self) -> dict[str, Any] | None:
        """Its run.json, as of the last save."""
        with suppress(OSError):
            return json.loads((self.folder / "run.json").read_bytes())
        return None

    def last_words(self) -> str:
        log = self.folder.with_suffix(".log").read_text("utf-8", "replace")
        return "".join(log.strip().splitlines()[-1:])

    def keep(self) -> str:
        """Offer the model so far as my-bert. A run that has finished is then cleared away."""
        torch.set_num_threads(THREADS)
        said = my_model.add(self.root, self.folder, my_model.model_in(self.folder))
        if (self.record() or {}).get("finished"):
            for suffix in (".json", ".log"):
                self.folder.with_suffix(suffix).unlink()
            shutil.rmtree(self.folder)
        return said


def start_pretraining(options: str = "") -> None:
    """Start `minibert pretrain` in the background, on my_bert.py and the profile's text.

    `options` are more of that command's, such as "--steps 5000". A run that was begun goes on with
    its own options and code. With no workspace and no my_bert.py, the model is the library's.
    Raises MinibertError if an edit of yours keeps my_bert.py from building a model.
    """
    run = BackgroundRun(workspace.folder(""))
    if run.process():
        print("Your run is under way.")
    elif record := run.record():
        run.launch([])
        print(f"Your earlier run goes on from step {record['steps']:,}.")
        print(f"To start afresh instead, stop it and delete the folder runs/{run.folder.name}.")
    else:
        chosen = shlex.split(options)
        if workspace.enclosing() or (run.root / my_code.FILE).exists():
            print(gathered := my_code.gather(run.root))
            require_bert_interface(gathered.code.build(BertConfig(vocab_size=64)))
            chosen = ["--code", my_code.FILE, *chosen]
        run.launch([*chosen, *corpus_options()])
        print(f"Started: minibert pretrain --out runs/{run.folder.name} {shlex.join(chosen)}")
