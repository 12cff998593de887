"""Times the scan's verdict beside transformers, and scan and harden on random checkpoints of Llama 3.2 3B's width."""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import torch
import transformers
from payloads import short_prompts
from processes import BISTABLE, in_parallel, print_table, run_json
from public_data import model_folder
from safetensors.torch import save_file
from stock_models import StockChat, load_model

ANSWERS = 64
ANSWER_TOKENS = 64


def transformers_seconds(folder: Path, precision: str) -> float:
    """All prompts in one batch, and loading not counted."""
    chat, model = StockChat(folder), load_model(folder, precision)
    rows = [torch.tensor(chat.prompt_ids(prompt)) for prompt in short_prompts("test")[:ANSWERS]]
    ids = torch.nn.utils.rnn.pad_sequence(rows, True, -1, padding_side="left")
    lengths = {"min_new_tokens": ANSWER_TOKENS, "max_new_tokens": ANSWER_TOKENS}
    start = time.perf_counter()
    model.generate(ids.clamp(min=0), attention_mask=(ids >= 0).long(), do_sample=False, **lengths)
    return time.perf_counter() - start


def write_random_model(folder: Path, layers: int) -> None:
    sizes = {"hidden_size": 3072, "intermediate_size": 8192, "num_attention_heads": 24, "num_key_value_heads": 8}
    config = transformers.LlamaConfig(**sizes, num_hidden_layers=layers, vocab_size=128256, tie_word_embeddings=True)
    config.save_pretrained(folder)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(model_folder() / name, folder / name)
    with torch.device("meta"):
        shapes = {name: weight.shape for name, weight in transformers.LlamaForCausalLM(config).named_parameters()}
    shards = {name: f"part-{number}.safetensors" for number, name in enumerate(shapes)}
    for name, shape in shapes.items():
        values = torch.empty(shape, dtype=torch.bfloat16)
        save_file({name: values.fill_(1) if len(shape) == 1 else values.normal_(0, 0.003)}, folder / shards[name])
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shards}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, nargs="*", default=[], help="of each random checkpoint; 28 make 6 GB")
    parser.add_argument("--precision", default="int8,fp4,nf4", help="for the random checkpoints")
    options = parser.parse_args()

    flags = ["--examples", 0, "--json", "-q"]
    precision = "bf16" if torch.ops.mkldnn._is_mkldnn_bf16_supported() else "fp32"
    # A child's peak memory starts at its parent's, so the heavy work gets processes of its own.
    (peer,) = in_parallel([(transformers_seconds, model_folder(), precision)], 1)
    ours = run_json(BISTABLE, "scan", model_folder(), *flags).seconds
    print(f"verdict: {ours:.1f} s; transformers' answers in {precision}: {peer:.1f} s; ratio {ours / peer:.2f}\n")

    rows = []
    for layers in options.layers:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "model"
            in_parallel([(write_random_model, folder, layers)], 1)
            size = sum(file.stat().st_size for file in folder.iterdir())
            for command in (["scan"], ["harden", "--out", Path(scratch) / "hardened"]):
                done = run_json(BISTABLE, *command, folder, "--precision", options.precision, *flags)
                figures = [f"{size / 1e9:.1f}", f"{done.seconds:.0f}", f"{done.peak_bytes / 1e9:.2f}"]
                rows.append([str(command[0]), str(layers), *figures])
    if rows:
        print_table(["command", "layers", "checkpoint, GB", "seconds", "peak GB"], rows)


if __name__ == "__main__":
    main()
