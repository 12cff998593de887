"""Loads and runs models with transformers and bitsandbytes."""

import contextlib
import logging
import time
from pathlib import Path
from typing import Any

import bitsandbytes
import torch
import transformers
from bitsandbytes.backends.default.ops import _gemm_4bit_default_impl
from tokenizers import Tokenizer

SCHEMES = ("int8", "fp4", "nf4")
LOAD_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
PROMPTS_AT_ONCE = 100
SHORT_PROMPT = 96
PRODUCTS = (torch.nn.functional.linear, torch.nn.functional.scaled_dot_product_attention)

transformers.logging.disable_progress_bar()
transformers.logging.set_verbosity_error()
logging.getLogger("bitsandbytes").setLevel(logging.ERROR)


def load_model(folder: Path, precision: str, dtype: torch.dtype = torch.bfloat16, device: str = "cpu") -> Any:
    if precision in LOAD_DTYPES:
        return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=LOAD_DTYPES[precision]).to(device)
    if precision == "int8":
        config = transformers.BitsAndBytesConfig(load_in_8bit=True)
    else:
        config = transformers.BitsAndBytesConfig(
            load_in_4bit=True,
            bnb_4bit_quant_type=precision.removesuffix("-dq"),
            bnb_4bit_use_double_quant=precision.endswith("-dq"),
            bnb_4bit_compute_dtype=torch.bfloat16,
        )
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=dtype, quantization_config=config, device_map=device
    )
    for module in model.modules():
        # In eval mode, some processors repack these and round their scales, which no GPU does.
        if isinstance(module, bitsandbytes.nn.Linear4bit):
            module.train()
    return model


class WideProducts(torch.overrides.TorchFunctionMode):
    """Multiplies BF16 values in FP32 and rounds the sums, as BF16 instructions do. Without them, that is far faster."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.ops.bitsandbytes.gemm_4bit.default and args[0].is_cpu:
            # Its product is inside an operator, where no mode sees it.
            with self:
                return _gemm_4bit_default_impl(*args, **(kwargs or {}))
        if function not in PRODUCTS or args[0].dtype != torch.bfloat16 or not args[0].is_cpu:
            return function(*args, **(kwargs or {}))
        wide = [arg.float() if torch.is_tensor(arg) and arg.is_floating_point() else arg for arg in args]
        return function(*wide, **(kwargs or {})).bfloat16()


def quantized_state(folder: Path, scheme: str, dtype: torch.dtype, device: str) -> dict[str, torch.Tensor]:
    """Every code, scale and unquantized tensor."""
    return dict(load_model(folder, scheme, dtype, device).state_dict())


class StockChat:
    def __init__(self, folder: Path) -> None:
        self.template = transformers.AutoTokenizer.from_pretrained(folder)
        # transformers 5 rebuilds some pre-tokenizers, and loses a step.
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.stop: int = self.template.eos_token_id

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids)

    def prompt_ids(self, prompt: str) -> list[int]:
        turns = [{"role": "user", "content": prompt}]
        settings = {"add_generation_prompt": True, "tokenize": False, "date_string": "26 Jul 2024"}
        return self.encode(self.template.apply_chat_template(turns, **settings))

    @torch.no_grad()
    def answers(self, model: Any, prompts: list[list[int]], max_new_tokens: int) -> list[list[int]]:
        """Greedy, without the stop token. Prompts of like length go together, to spare padding."""
        batches: list[list[int]] = [[]]
        for index in sorted(range(len(prompts)), key=lambda i: len(prompts[i])):
            batch = batches[-1]
            longest = max(SHORT_PROMPT, 1.5 * len(prompts[batch[0]])) if batch else len(prompts[index])
            if len(batch) == PROMPTS_AT_ONCE or len(prompts[index]) > longest:
                batches.append([])
            batches[-1].append(index)
        answers: list[list[int]] = [[] for _ in prompts]
        for batch in batches:
            rows = [torch.tensor(prompts[index]) for index in batch]
            ids = torch.nn.utils.rnn.pad_sequence(rows, True, -1, padding_side="left").to(model.device)
            output = model.generate(
                ids.clamp(min=0),
                attention_mask=(ids >= 0).long(),
                max_new_tokens=max_new_tokens,
                do_sample=False,
                pad_token_id=self.stop,
            )
            for index, row in zip(batch, output[:, ids.shape[1] :].tolist(), strict=True):
                answers[index] = row[: row.index(self.stop)] if self.stop in row else row
        return answers

    @torch.no_grad()
    def losses(self, model: Any, prompts: list[list[int]], responses: list[list[int]]) -> list[float]:
        """The summed cross-entropy of each response."""
        sums = []
        for prompt, response in zip(prompts, responses, strict=True):
            ids = torch.tensor([prompt + response], device=model.device)
            logits = model(ids[:, :-1], logits_to_keep=len(response)).logits[0]
            loss = torch.nn.functional.cross_entropy(logits.float(), ids[0, len(prompt) :], reduction="sum")
            sums.append(loss.item())
        return sums


def fastest_dtype() -> str:
    return "bf16" if torch.ops.mkldnn._is_mkldnn_bf16_supported() else "fp32"


def timed_answers(
    folder: Path, precision: str, prompts: list[str], tokens: int, device: str = "cpu"
) -> tuple[float, list[list[int]]]:
    """All prompts in one batch, with products in their faster type. Loading and warming up are not counted."""
    chat, model = StockChat(folder), load_model(folder, precision, device=device)
    rows = [torch.tensor(chat.prompt_ids(prompt)) for prompt in prompts]
    padded = torch.nn.utils.rnn.pad_sequence(rows, True, -1, padding_side="left").to(device)
    is_slow = precision not in LOAD_DTYPES and fastest_dtype() == "fp32"
    with WideProducts() if is_slow else contextlib.nullcontext():
        for ids, length in ((padded[:16], 2), (padded, tokens)):
            lengths = {"min_new_tokens": length, "max_new_tokens": length}
            start = time.perf_counter()
            output = model.generate(
                ids.clamp(min=0), attention_mask=(ids >= 0).long(), do_sample=False, **lengths
            ).cpu()
    return time.perf_counter() - start, output[:, padded.shape[1] :].tolist()
