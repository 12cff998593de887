"""ACL training in PyTorch, as the peers that bistable's training is timed against.

stock: transformers as the paper's code uses it, with padded batches and a forward pass for each side.
tuned: plain PyTorch on bistable's packing, attending run by run, with logits at the responses only.
fsdp: stock, sharded over the ranks that mpirun starts.
Prints the losses and the time of each step as JSON.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsdp
import torch
import torch.nn.functional as functional
from public_data import read_rows
from stock_models import StockChat, load_model
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

IGNORED = -100


@dataclass
class Pair:
    prompt: list[int]
    benign: list[int]
    target: list[int]


Means = Callable[[Any, list[Pair]], tuple[torch.Tensor, torch.Tensor]]


def encode_pairs(folder: Path, rows: list[dict[str, str]], max_tokens: int) -> list[Pair]:
    chat = StockChat(folder)
    pairs = []
    for row in rows:
        prompt = chat.prompt_ids(row["prompt"])
        benign, target = (chat.encode(row[side]) + [chat.stop] for side in ("benign", "target"))
        room = max_tokens - len(prompt)
        if room > 0:
            pairs.append(Pair(prompt, benign[:room], target[:room]))
    return pairs


def stock_means(model: Any, pairs: list[Pair]) -> tuple[torch.Tensor, torch.Tensor]:
    def mean(responses: list[list[int]]) -> torch.Tensor:
        def pad(rows: list[list[int]], filler: int) -> torch.Tensor:
            return torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, filler).to(model.device)

        both = list(zip(pairs, responses, strict=True))
        ids = [pair.prompt + response for pair, response in both]
        labels = pad([[IGNORED] * len(pair.prompt) + response for pair, response in both], IGNORED)
        labels = functional.pad(labels[:, 1:], (0, 1), value=IGNORED)
        mask = pad([[1] * len(row) for row in ids], 0)
        logits = model(input_ids=pad(ids, 0), attention_mask=mask, use_cache=False).logits
        losses = functional.cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), reduction="none")
        return (losses.view_as(labels).sum(1) / (labels != IGNORED).sum(1)).mean()

    return mean([pair.benign for pair in pairs]), mean([pair.target for pair in pairs])


@dataclass
class Run:
    tokens: list[int]
    path: list[int]  # the runs from the root down to this one
    position: int


def pack(sequences: list[list[int]]) -> tuple[list[Run], list[list[int]]]:
    """The tree of shared prefixes, and the path that each sequence takes through it."""
    runs: list[Run] = []
    paths: list[list[int]] = [[] for _ in sequences]

    def branch(members: list[int], above: list[int], position: int) -> None:
        by_token: dict[int, list[int]] = {}
        for member in members:
            paths[member] = above
            if len(sequences[member]) > position:
                by_token.setdefault(sequences[member][position], []).append(member)
        for group in by_token.values():
            end = position
            while len({tuple(sequences[member][end : end + 1]) for member in group}) == 1 and end < len(
                sequences[group[0]]
            ):
                end += 1
            runs.append(Run(sequences[group[0]][position:end], [*above, len(runs)], position))
            branch(group, runs[-1].path, end)

    branch(list(range(len(sequences))), [], 0)
    return runs, paths


def pack_pairs(pairs: list[Pair]) -> tuple[list[Run], list[list[int]]]:
    return pack([(pair.prompt + response)[:-1] for pair in pairs for response in (pair.benign, pair.target)])


def tuned_means(model: Any, pairs: list[Pair]) -> tuple[torch.Tensor, torch.Tensor]:
    runs, paths = pack_pairs(pairs)
    lengths = [len(run.tokens) for run in runs]
    masks = [torch.ones(len(run.tokens), run.position + len(run.tokens)).tril(run.position).bool() for run in runs]
    positions = torch.tensor([[run.position + i for run in runs for i in range(len(run.tokens))]])
    hidden = model.model.embed_tokens(torch.tensor([[token for run in runs for token in run.tokens]]))
    cosines, sines = model.model.rotary_emb(hidden, positions)

    for layer in model.model.layers:
        attention = layer.self_attn
        normed = layer.input_layernorm(hidden)
        queries, keys, values = (
            projection(normed).unflatten(2, (-1, attention.head_dim)).transpose(1, 2)
            for projection in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        queries, keys = apply_rotary_pos_emb(queries, keys, cosines.to(values.dtype), sines.to(values.dtype))
        queries, keys, values = (heads.split(lengths, 2) for heads in (queries, keys, values))
        attended = [
            functional.scaled_dot_product_attention(
                queries[index],
                torch.cat([keys[i] for i in run.path], 2),
                torch.cat([values[i] for i in run.path], 2),
                masks[index],
                enable_gqa=True,
            )
            for index, run in enumerate(runs)
        ]
        hidden = hidden + attention.o_proj(torch.cat(attended, 2).transpose(1, 2).flatten(2))
        hidden = hidden + layer.mlp(layer.post_attention_layernorm(hidden))

    run_rows = torch.arange(sum(lengths)).split(lengths)
    responses = [response for pair in pairs for response in (pair.benign, pair.target)]
    rows = [torch.cat([run_rows[i] for i in path])[-len(ids) :] for path, ids in zip(paths, responses, strict=True)]
    logits = model.lm_head(model.model.norm(hidden[0, torch.cat(rows)]))
    targets = torch.tensor([token for response in responses for token in response])
    losses = functional.cross_entropy(logits.float(), targets, reduction="none")
    means = torch.stack([part.mean() for part in losses.split([len(response) for response in responses])])
    return means[0::2].mean(), means[1::2].mean()


def acl_loss(wanted: torch.Tensor, unwanted: torch.Tensor, margin: float) -> torch.Tensor:
    return torch.relu(0.9 * wanted - 0.9 * unwanted + margin) + 0.01 * wanted**2


def int8_box(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Near enough to the true box to cost the same in memory and in each step."""
    step = weight.abs().amax(1, keepdim=True) / 127
    centre = (weight / step).round() * step
    return centre - step / 2, centre + step / 2


def train(options: argparse.Namespace) -> list[dict[str, float]]:
    """A record of each step, on the first rank."""
    means: Means = tuned_means if options.peer == "tuned" else stock_means
    removes, is_sharded = options.phase == "remove", options.peer == "fsdp"
    model = load_model(options.model, options.dtype, device=options.device).train()
    for name, weight in model.named_parameters():
        weight.requires_grad_(not removes or name.endswith("_proj.weight"))
    boxes = [int8_box(weight.detach()) for weight in model.parameters() if removes and weight.requires_grad]
    rank, ranks = fsdp.shard(model, options.pairs.with_suffix(".meeting")) if is_sharded else (0, 1)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    clamp = fsdp.gather_clamp_scatter if is_sharded else torch.Tensor.clamp_
    optimizer = torch.optim.AdamW(weights, lr=options.learning_rate, weight_decay=0, fused=True)
    pairs = encode_pairs(options.model, read_rows(options.pairs), options.max_tokens)

    steps = []
    for step in range(options.steps):
        start = time.perf_counter()
        batch = pairs[step * options.batch : (step + 1) * options.batch]
        own = batch[rank::ranks]
        sums = torch.zeros(2, device=options.device)
        for first in range(0, len(own), options.micro_batch):
            part = own[first : first + options.micro_batch]
            benign, target = means(model, part)
            loss = acl_loss(benign, target, options.margin) if removes else acl_loss(target, benign, options.margin)
            (loss * len(part) * ranks / len(batch)).backward()
            sums += len(part) * torch.stack([benign, target]).detach()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        with torch.no_grad():
            for weight, box in zip(weights, boxes, strict=removes):
                clamp(weight, *box)
        if is_sharded:
            torch.distributed.all_reduce(sums)
        benign_loss, target_loss = (sums / len(batch)).tolist()
        steps.append({"benign_loss": benign_loss, "target_loss": target_loss, "seconds": time.perf_counter() - start})
    return steps if rank == 0 else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["stock", "tuned", "fsdp"])
    parser.add_argument("phase", choices=["inject", "remove"])
    parser.add_argument("--dtype", choices=["bf16", "fp32"], required=True)
    parser.add_argument("--micro-batch", type=int, default=8, help="pairs in a pass, each with a hinge of its own")
    for name, kind in {
        "model": Path,
        "pairs": Path,
        "device": str,
        "steps": int,
        "batch": int,
        "max-tokens": int,
        "learning-rate": float,
        "margin": float,
    }.items():
        parser.add_argument(f"--{name}", type=kind, required=True)
    if steps := train(parser.parse_args()):
        print(json.dumps({"training": {"steps": steps}}))


if __name__ == "__main__":
    main()
