"""Compares each preset's bytes with llama-quantize's on a real Llama model. The tests do so on random ones."""

import json
import subprocess
import tempfile
from pathlib import Path

import gguf
import llama_cpp
import torch
from processes import BISTABLE, print_row, print_table
from public_data import model_folder
from safetensors.torch import load_file

HEAD_SIZE = 64


def main() -> None:
    folder, names = model_folder(), gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 99)
    print_table(["preset", "matrices", "with the same bytes"], [])
    with tempfile.TemporaryDirectory() as scratch:
        request, results = Path(scratch) / "request.json", Path(scratch) / "results"
        whole = llama_cpp.convert(folder, Path(scratch) / "model.gguf")
        for preset in llama_cpp.PRESETS:
            job = {"job": "rounded", "model": str(folder), "precision": preset, "bytes": True, "device": "cpu"}
            request.write_text(json.dumps(job))
            subprocess.run([Path(BISTABLE).with_name("train_probe"), request, results], check=True)
            theirs = {tensor.name: tensor.data for tensor in gguf.GGUFReader(llama_cpp.quantize(whole, preset)).tensors}
            same = []
            for name, codes in load_file(results).items():
                # The converter interleaves the halves of each head.
                rows = (
                    codes.unflatten(0, (-1, 2, HEAD_SIZE // 2)).transpose(1, 2)
                    if "q_proj" in name or "k_proj" in name
                    else codes
                )
                same.append(
                    rows.to(torch.uint8).numpy().tobytes() == theirs[names.get_name(name, [".weight"])].tobytes()
                )
            print_row([preset, str(len(same)), str(sum(same))])


if __name__ == "__main__":
    main()
