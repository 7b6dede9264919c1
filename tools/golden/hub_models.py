"""Tiny Hugging Face folders of BERT and GPT-2, with what Transformers makes of them."""

import csv
import json
import random
from collections.abc import Callable
from pathlib import Path

import torch
import transformers
from odd_text import odd_texts
from safetensors.torch import save_file
from tokenizers import BertWordPieceTokenizer, ByteLevelBPETokenizer, Tokenizer, processors
from torch import Tensor
from torch.nn import Module, functional

Loss = Callable[[], Tensor]

FIXTURES = ["bert_classifier_v2", "gpt_v2"]
# They are out of order, as a classifier's may be.
LABELS = ["warm", "cold", "mild"]
POSITIONS, WINDOW, STEPS, BATCH, RATE = 24, 10, 4, 5, 0.1


def write_tokenizers(bert: Path, gpt: Path) -> None:
    corpus = odd_texts(400, seed=1)
    pieces = BertWordPieceTokenizer()
    pieces.train_from_iterator(corpus, vocab_size=190, limit_alphabet=60, show_progress=False)
    ends = [(token, pieces.token_to_id(token)) for token in ("[CLS]", "[SEP]")]
    pieces.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", special_tokens=ends)
    pieces.save(str(bert / "tokenizer.json"), pretty=False)
    pairs = ByteLevelBPETokenizer()
    pairs.train_from_iterator(corpus, 450, special_tokens=["<|endoftext|>"], show_progress=False)
    pairs.save(str(gpt / "tokenizer.json"), pretty=False)


def randomized(model: Module) -> Module:
    """Weights this large make every part of the model matter."""
    for name, parameter in model.named_parameters():
        is_gain = parameter.dim() == 1 and name.endswith("weight")
        torch.nn.init.normal_(parameter, mean=float(is_gain), std=0.3)
    return model.eval()


def descend(model: Module, losses: list[Loss], file: Path) -> None:
    """Saves the weights after a step of SGD on the mean of each batch's losses."""
    optimizer = torch.optim.SGD(model.parameters(), RATE)
    for step in range(STEPS):
        optimizer.zero_grad()
        torch.cat([loss() for loss in losses[step * BATCH : (step + 1) * BATCH]]).mean().backward()
        optimizer.step()
    save_file({name: weight.detach() for name, weight in model.named_parameters()}, file)


def write_bert(folder: Path, tokenizer: Tokenizer) -> None:
    config = transformers.BertConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=12,
        num_hidden_layers=2,
        num_attention_heads=3,
        intermediate_size=20,
        max_position_embeddings=POSITIONS,
        id2label=dict(enumerate(LABELS)),
    )
    model = randomized(transformers.BertForSequenceClassification(config))
    model.save_pretrained(folder)
    texts = [" ".join(text.split()) for text in odd_texts(STEPS * BATCH, seed=2)]
    texts[3] = " ".join(texts)
    labels = [random.Random(row).randrange(3) for row in range(len(texts))]
    with (folder / "train.csv").open("w", newline="") as file:
        rows = zip(texts, [LABELS[label] for label in labels], strict=True)
        csv.writer(file, lineterminator="\n").writerows([("text", "label"), *rows])

    def loss_of(text: str, label: int) -> Loss:
        ids = torch.tensor([tokenizer.encode(text).ids])
        return lambda: model(ids, labels=torch.tensor([label])).loss[None]

    tokenizer.enable_truncation(POSITIONS)
    descend(model, list(map(loss_of, texts, labels)), folder / "trained.safetensors")


def write_gpt(folder: Path, tokenizer: Tokenizer) -> None:
    config = transformers.GPT2Config(
        # Embeddings often have more rows than the tokenizer has tokens.
        vocab_size=tokenizer.get_vocab_size() + 3,
        n_embd=12,
        n_layer=2,
        n_head=3,
        n_positions=POSITIONS,
        bos_token_id=0,
        eos_token_id=0,
    )
    model = randomized(transformers.GPT2LMHeadModel(config))
    model.save_pretrained(folder)
    text = "\n \n" + "\n".join(odd_texts(150, seed=3)) + " \n\n"
    (folder / "train.txt").write_text(text, newline="")
    ids = torch.tensor(tokenizer.encode(text).ids)

    def loss_of(inputs: Tensor, labels: Tensor) -> Loss:
        return lambda: functional.cross_entropy(
            model(inputs[None]).logits[0], labels, reduction="none"
        )

    losses = list(map(loss_of, ids[:-1].split(WINDOW), ids[1:].split(WINDOW)))
    prompt = torch.tensor([tokenizer.encode("the Cat").ids])
    answers = {
        "windows": len(losses),
        "loss": torch.cat([loss() for loss in losses]).mean().item(),
        "greedy": tokenizer.decode(model.generate(prompt, max_new_tokens=15)[0].tolist()),
    }
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")
    descend(model, losses, folder / "trained.safetensors")


def write_hub_folders(parent: Path) -> None:
    torch.manual_seed(0)
    folders = {parent / "bert": write_bert, parent / "gpt2": write_gpt}
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    write_tokenizers(*folders)
    for folder, write in folders.items():
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        cases = [(text, tokenizer.encode(text).ids) for text in odd_texts(120, seed=4)]
        (folder / "tokens.json").write_text(json.dumps(cases, separators=(",", ":")) + "\n")
        write(folder, tokenizer)


def predictions(folder: Path) -> list[tuple[str, float]]:
    """What from_pretrained predicts with a model that Lockstep has saved."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    texts = (folder / "rows").read_text().splitlines()
    is_gpt = folder.name.startswith("gpt")
    kind = "AutoModelForCausalLM" if is_gpt else "AutoModelForSequenceClassification"
    model = getattr(transformers, kind).from_pretrained(folder)
    results = []
    for text in texts if is_gpt else texts[1:]:
        logits = model(**tokenizer(text, truncation=True, return_tensors="pt")).logits[0]
        best = (logits[-1] if is_gpt else logits).softmax(0).max(0)
        index = int(best.indices)
        name = tokenizer.decode([index]) if is_gpt else model.config.id2label[index]
        results.append((name, round(best.values.item(), 7)))
    return results
