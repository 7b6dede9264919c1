"""Checks Lockstep against Transformers on real pretrained models and real data.

LOCKSTEP_DATA names a folder with hub/all-MiniLM-L6-v2 and hub/gpt2, banking77/, tinyshakespeare/,
and for fine-tuning SST-2/train.tsv and SST-2/dev.tsv.
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers
from odd_text import odd_texts
from runs import HERE, Setup, markdown, records
from tokenizers import Tokenizer
from torch import Tensor

DATA = Path(os.environ.get("LOCKSTEP_DATA", "")).resolve()
MINILM, GPT2 = DATA / "hub/all-MiniLM-L6-v2", DATA / "hub/gpt2"
TOLERANCE = 1e-3
Check = tuple[str, str, bool]


def read_rows(file: Path) -> list[dict[str, str]]:
    with file.open(newline="") as lines:
        if file.suffix == ".tsv":
            return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
        return list(csv.DictReader(lines))


def write_job(folder: Path, data: str, model: str, train: str) -> Path:
    job = folder / "job.toml"
    job.write_text(f"data = {{{data}}}\nmodel = {{{model}}}\ntrain = {{output = 'run', {train}}}\n")
    return job


def token_checks(built: Path) -> list[Check]:
    questions = [row["text"] for file in DATA.glob("banking77/*.csv") for row in read_rows(file)]
    corpora = {
        "banking77": questions,
        "tinyshakespeare": [(DATA / "tinyshakespeare/input.txt").read_text()],
        "odd texts": odd_texts(20_000, seed=5),
    }
    checks = []
    for file in sorted(DATA.glob("hub/*/tokenizer.json")):
        theirs = Tokenizer.from_file(str(file))
        theirs.no_padding()
        theirs.no_truncation()
        for name, texts in corpora.items():
            lines = "".join(json.dumps(text) + "\n" for text in texts)
            ours = subprocess.check_output(
                [built / "tools/bench/tokenize", file], input=lines, text=True
            )
            expected = theirs.encode_batch(texts, add_special_tokens=False)
            pairs = zip(ours.splitlines(), expected, strict=True)
            wrong = sum(json.loads(line) != encoding.ids for line, encoding in pairs)
            found = f"{wrong} of {len(texts):,} texts differ"
            checks.append((f"Tokens of {file.parent.name}, {name}", found, wrong == 0))
    return checks


def gap_check(name: str, gap: float) -> Check:
    return name, f"differs by {gap:.1e}", gap <= TOLERANCE


def classifier_checks(setup: Setup, folder: Path) -> list[Check]:
    data = f"train = '{DATA}/banking77/train.csv', label_column = 'category'"
    job = write_job(
        folder, data, f"kind = 'bert_classifier', pretrained = '{MINILM}'", "max_steps = 20"
    )
    setup.run([*setup.train_command(job), "-n", str(setup.ranks)])
    texts = [row["text"] for row in read_rows(DATA / "banking77/test.csv")[::20]] + odd_texts(20, 6)
    texts.append(" ".join(texts))
    (folder / "rows.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    printed = setup.run(
        [
            str(setup.lockstep),
            "predict",
            str(folder / "run"),
            str(folder / "rows.jsonl"),
            "--top=77",
        ]
    )
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder / "run/model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder / "run/model")
    gap = 0.0
    for text, cells in zip(texts, list(csv.reader(printed.splitlines()))[1:], strict=True):
        theirs = (
            model(**tokenizer(text, truncation=True, return_tensors="pt")).logits[0].log_softmax(0)
        )
        ours = torch.tensor([float(cell) for cell in cells[1::2]]).log()
        gap = max(
            gap, float((ours - theirs[[model.config.label2id[c] for c in cells[::2]]]).abs().max())
        )
    return [gap_check("MiniLM after 20 steps, in from_pretrained: log-probabilities", gap)]


def gpt_checks(setup: Setup, folder: Path) -> list[Check]:
    text = (DATA / "tinyshakespeare/input.txt").read_text()[:5000] + "\n"
    (folder / "text").write_text(text)
    job = write_job(
        folder,
        "train = 'text'",
        f"kind = 'gpt', pretrained = '{GPT2}', window = 1024",
        "max_steps = 0",
    )
    setup.run(setup.train_command(job))
    run = str(folder / "run")
    loss = json.loads(setup.run([str(setup.lockstep), "eval", run, str(folder / "text")]))["loss"]
    prompt = "The capital of France is"
    greedy = ["--prompt", prompt, "--length=30", "--temperature=0"]
    continued = setup.run([str(setup.lockstep), "generate", run, *greedy])
    checks = []
    for name, source in (("as downloaded", GPT2), ("as Lockstep saves it", folder / "run/model")):
        model = transformers.AutoModelForCausalLM.from_pretrained(source)
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        ids = torch.tensor(tokenizer(text).input_ids)
        logits = torch.cat([model(window[None]).logits[0] for window in ids[:-1].split(1024)])
        gap = abs(loss - float(torch.nn.functional.cross_entropy(logits, ids[1:])))
        drawn = model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=30)
        is_same = tokenizer.decode(drawn[0]) + "\n" == continued
        checks.append(gap_check(f"GPT-2 {name}: loss", gap))
        checks.append(
            (f"GPT-2 {name}: 30 greedy tokens", "the same" if is_same else "other", is_same)
        )
    return checks


def print_pretrained(setup: Setup, built: Path) -> bool:
    """Returns whether all of Lockstep's answers are those of Transformers."""
    if not (MINILM.is_dir() and GPT2.is_dir()):
        sys.exit(__doc__)
    setup.run([str(HERE.parent / "with-env"), "bazel", "build", "//tools/bench:tokenize"])
    checks = token_checks(built)
    for check in (classifier_checks, gpt_checks):
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            checks += check(setup, Path(folder))
    print(markdown([["Check", "Result"], *([name, found] for name, found, _ in checks)]))
    return all(passed for _, _, passed in checks)


def logits_of(
    model: torch.nn.Module,
    tokenizer: transformers.PreTrainedTokenizerBase,
    rows: list[dict[str, str]],
) -> tuple[Tensor, Tensor]:
    """Also returns the labels. Texts of like length are padded together, to save time."""
    rows = sorted(rows, key=lambda row: len(row["sentence"]))
    groups = [[row["sentence"] for row in rows[at : at + 12]] for at in range(0, len(rows), 12)]
    logits = [
        model(**tokenizer(texts, padding=True, return_tensors="pt")).logits for texts in groups
    ]
    return torch.cat(logits), torch.tensor([int(row["label"]) for row in rows])


def accuracy_in_transformers(rows: list[dict[str, str]], batch: int, rate: float) -> float:
    """Fine-tunes MiniLM by Lockstep's default recipe."""
    torch.manual_seed(1)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MINILM).train()
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    head = model.classifier.weight
    groups = [
        {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0},
        {"params": [p for p in model.parameters() if p.dim() == 2 and p is not head]},
        {"params": [head], "lr": 30 * rate},
    ]
    adamw = torch.optim.AdamW(groups, rate, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(adamw, 0, len(rows) // batch)
    for at in range(0, len(rows), batch):
        adamw.zero_grad()
        torch.nn.functional.cross_entropy(
            *logits_of(model, tokenizer, rows[at : at + batch])
        ).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        adamw.step()
        schedule.step()
    with torch.no_grad():
        logits, labels = logits_of(model.eval(), tokenizer, read_rows(DATA / "SST-2/dev.tsv"))
    return float((logits.argmax(1) == labels).double().mean())


def print_fine_tuning(setup: Setup, steps: int) -> bool:
    """Both take the same batches. Returns whether Lockstep is at most a point behind."""
    if not (MINILM.is_dir() and (DATA / "SST-2").is_dir()):
        sys.exit(__doc__)
    rows = random.Random(1).sample(read_rows(DATA / "SST-2/train.tsv"), 32 * steps)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        data = f"train = 'rows.jsonl', valid = '{DATA}/SST-2/dev.tsv', text_column = 'sentence'"
        model = f"kind = 'bert_classifier', pretrained = '{MINILM}'"
        job = write_job(Path(folder), data, model, "epochs = 1, shuffle = false")
        setup.run([*setup.train_command(job), "-n", str(setup.ranks)])
        ours: float = records(job, "epoch")[-1]["valid"]["accuracy"]
    theirs = accuracy_in_transformers(rows, batch=32, rate=1e-4)
    print(
        markdown(
            [["Steps", "Lockstep", "Transformers"], [str(steps), f"{ours:.3f}", f"{theirs:.3f}"]]
        )
    )
    return ours >= theirs - 0.01
