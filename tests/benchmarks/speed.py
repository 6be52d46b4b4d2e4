"""Our training step beside transformers' BertForMaskedLM. Run by hand, on an idle machine.

python tests/benchmarks/speed.py

Both sides get the same shape, precision, batches, clipping and fused AdamW, and no dropout. Ours
also draws and masks its batches, and trains NSP. transformers runs with whichever of its two
attentions is faster here. The sides take turns, so that a busy machine slows all alike.
"""

import itertools
import sys
import time
from statistics import median

import numpy as np
import torch
import transformers

from minibert.training import (
    Pretraining,
    find_device,
    find_precision,
    parameter_groups,
    prepare,
    train,
)
from minibert.utils.devices import autocast, describe

DEVICE = find_device()
SMALL = {"layers": 4, "width": 128, "heads": 4}
BASE = {"layers": 12, "width": 768, "heads": 12}
INPUTS = ("input_ids", "attention_mask", "token_type_ids")
PUBLISHED_PEAK = {"H100 80GB HBM3": 989e12, "H200": 989e12}  # NVIDIA's, for dense bf16


def made_up_corpus(vocab_size):
    """Speed does not depend on what the text says, and this needs no data installed."""
    rng = np.random.default_rng(0)
    words = ["".join(word) for word in rng.choice(list("abcdefghijklmnop"), (40_000, 6))]
    sentences = [" ".join(row) + "." for row in rng.choice(words, (40_000, 12))]
    documents = [" ".join(sentences[i : i + 50]) for i in range(0, len(sentences), 50)]
    corpus = prepare(documents, vocab_size=vocab_size)
    assert corpus.tokenizer.vocab_size == vocab_size
    return corpus


def now():
    if DEVICE.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


def seconds_per_call(sides, *, calls, rounds):
    times = {name: [] for name in sides}
    for _ in range(rounds + 1):
        for name, call in sides.items():
            started = now()
            for _ in range(calls):
                call()
            times[name].append((now() - started) / calls)
    return {name: median(found[1:]) for name, found in times.items()}  # the first is a warm-up


def their_model(config, attention):
    theirs = transformers.BertConfig(
        vocab_size=config.vocab_size,
        hidden_size=config.width,
        num_hidden_layers=config.layers,
        num_attention_heads=config.heads,
        intermediate_size=4 * config.width,
        max_position_embeddings=config.max_length,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
        attn_implementation=attention,
    )
    return transformers.BertForMaskedLM(theirs).to(DEVICE)


def their_steps(model, batches, precision, rates):
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
    scaler = torch.GradScaler(DEVICE.type, enabled=precision == torch.float16)
    for batch, rate in zip(batches, rates, strict=False):
        optimizer.param_groups[0]["lr"] = rate
        with autocast(DEVICE, precision):
            loss = model(**{name: batch[name] for name in (*INPUTS, "labels")}).loss
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        yield


def compare(shape, vocab_size, batch_size, length, precision, *, calls, rounds, compile=False):
    """Print the ratios, and give the best for training and its share of the peak."""
    task = Pretraining(
        made_up_corpus(vocab_size), batch_size=batch_size, length=length, device=DEVICE
    )
    batches = [task.batch(step) for step in range(4)]
    losses = {"ours": task.loss} | ({"ours, compiled": torch.compile(task.loss)} if compile else {})
    training = {}
    for name, loss in losses.items():
        ours = task.new_model(**shape)
        groups = parameter_groups(ours, 1e-4)
        steps = train(ours, groups, lambda _: 1, task.batch, loss, steps=10**9, precision=precision)
        training[name] = steps.__next__
    theirs = {attention: their_model(ours.config, attention) for attention in ("sdpa", "eager")}
    for attention, model in theirs.items():
        steps = their_steps(model, itertools.cycle(batches), precision, itertools.repeat(1e-4))
        training[attention] = steps.__next__
    side = 1024 if DEVICE.type == "cpu" else 8192
    square = torch.randn(side, side, device=DEVICE).to(precision)
    training["matmul"] = lambda: [square @ square for _ in range(4)]
    took = seconds_per_call(training, calls=calls, rounds=rounds)

    tokens, width, asked = batch_size * length, shape["width"], batches[0]["positions"].size(1)
    per_token = shape["layers"] * (12 * width + 2 * length) + asked / length * (width + vocab_size)
    peaks = {"a large matrix product's rate": 8 * side**3 / took["matmul"]}
    if DEVICE.type == "cuda":
        card = torch.cuda.get_device_name(DEVICE).removeprefix("NVIDIA ")
        peaks |= {"the published peak": PUBLISHED_PEAK[card]} if card in PUBLISHED_PEAK else {}
    print(f"\n{shape}, vocabulary {vocab_size}, batch {batch_size} x {length}")
    print(describe(DEVICE, precision))
    figures = []
    for name in losses:
        ratio = min(took["sdpa"], took["eager"]) / took[name]
        shares = {of: 6 * width * per_token * tokens / took[name] / x for of, x in peaks.items()}
        print(f"  training, {name}: {ratio:.2f} times transformers", end="")
        print(f" ({took['sdpa'] / took[name]:.2f} times its fused attention),", end=" ")
        print(", ".join(f"{share:.0%} of {of}" for of, share in shares.items()))
        figures.append((ratio, min(shares.values())))

    inputs = {name: batches[0][name] for name in INPUTS}
    bodies = {"ours": ours.eval()} | {name: model.bert.eval() for name, model in theirs.items()}
    with torch.no_grad(), autocast(DEVICE, precision):
        sides = {name: lambda body=body: body(**inputs) for name, body in bodies.items()}
        took = seconds_per_call(sides, calls=calls, rounds=rounds)
    print(f"  inference: {min(took['sdpa'], took['eager']) / took['ours']:.2f} times transformers")
    return max(figures)


def on_a_cpu():
    precisions = dict.fromkeys([torch.float32, find_precision(DEVICE)])
    ratios = [compare(SMALL, 8192, 32, 64, p, calls=2, rounds=15)[0] for p in precisions]
    compare(BASE, 30522, 8, 128, find_precision(DEVICE), calls=1, rounds=3)
    return min(ratios) >= 2.5


def on_a_gpu():
    options = {"calls": 10, "rounds": 5, "compile": DEVICE.type == "cuda"}
    compare(SMALL, 8192, 256, 64, find_precision(DEVICE), **options)
    is_large = DEVICE.type == "cuda" and torch.cuda.mem_get_info(DEVICE)[1] > 70e9
    ratio, share = compare(
        BASE, 30522, 256 if is_large else 16, 128, find_precision(DEVICE), **options
    )
    return not is_large or (ratio >= 1.3 and share >= 0.4)  # the targets are for an H100


if __name__ == "__main__":
    met = on_a_cpu() if DEVICE.type == "cpu" else on_a_gpu()
    sys.exit(0 if met else "A target was missed.")
