"""Token ids against the tokenizers library, and rendered chats against transformers."""

import json
import random
import subprocess
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers.pre_tokenizers import ByteLevel, Digits, Metaspace, PreTokenizer, Sequence, Split

Probe = Callable[..., Any]
Chat = list[dict[str, str]]

TEMPLATES = Path(__file__).parents[1] / "text" / "templates"
LLAMA_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_PATTERN = LLAMA_PATTERN.replace("{1,3}", "")
SPLIT_BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]

FRAGMENTS = [
    *" \t\n\r\v\f\0\x04\x1c\x1f\x7f\x85\xa0\xad\u1680\u180e\u2003\u200b\u200d\u2028\u202f\u3000\ufeff\ufffd",
    *"aZ_.,-'\"\\07²½Ⅷ٣一ſ\u212aİßéЖ語한😀\u24b6\u203f\u0301\u0323\u0345\u212b\u0958\u1100\u1161\u11a7\u11a8",
    # Letters, digits and marks of Unicode 10 to 17, and characters whose first byte SmolLM2 lacks.
    *"\u1df8\U00011935\U00011930\U00010d50\U00011bf0\U00011de0\U000323b0\U00040000\U000e0041\U0010ffff",
    *["  ", "\r\n", "\n\n", "'s", "'LL", " the", "word", "12345", "e\u0301", "<|im_end|>", "<|im_", "<s>", "</s>"],
    *["<left>", "<right>", "<both>", "solo", "café", "cafe\u0301", "<a>", "<a><b>", "Ġx", "é語"],
]
ADDED_TOKENS = [
    AddedToken("<left>", lstrip=True, normalized=False, special=True),
    AddedToken("<right>", rstrip=True, normalized=False),
    AddedToken("<both>", lstrip=True, rstrip=True, normalized=True),
    AddedToken("solo", single_word=True, normalized=False),
    AddedToken("café", normalized=True),
    AddedToken("e\u0301語", normalized=True),
    *[AddedToken(content, normalized=False) for content in ["<a>", "<a><b>", "\n\n", "Ġx", "the"]],
]

SNIPPETS = [
    "a\r\nb\rc\n\n",
    " {% if 1 %}\n  x\n\t{% endif %}\n  {{ 1 }}\n  {# c #}\ny {% if 1 %} {% endif %}\n  {%+ if 1 +%}\nz{% endif %}",
    "a \n{#- c -#}\n b {{- 1 -}} \u2003\x1c c {#+ c +#}\n { {{ {'a': {'b': '}}'}} }} %} #}",
    r"""{{ 'a\n\t\x41\u00e9\U0001F600\101\0\q\\\'' "b\"" 'é' }}""",
    "{{ 1 + 2 * 3 - -4 }} {{ -7 // 2 }} {{ -7 % 3 }} {{ 7 % -3 }} {{ true + 1 }} {{ 'ab' * 2 ~ 1 ~ none ~ x }}",
    "{{ 0 or '' or 'c' }} {{ 1 and [] }} {{ not 1 == 2 }} {{ 1 if 0 }} {{ 1 if 0 else 2 if 0 else 3 }}",
    "{{ 1 < 2 }}{{ 'é' <= 'z' }}{{ 2 > 2 }}{{ 2 >= 2 }}{{ 1 == true }}{{ [1] == (1,) }}{{ x == y }}{{ x == none }}",
    "{{ 1 in [1] }}{{ 'a' not in 'abc' }}{{ 'k' in {'k': 1} }}{{ 1 in x }}{{ {'a': 1, 'b': 2} == {'b': 2, 'a': 1} }}",
    r"""{{ [1, 'a', "it's", 'x"\'\n\x01\xa0é\u200b', none, true, (1,), (), {'k': [],},] + [2] }}{{ 1, 2 }}""",
    "{% for a in range(-7, 8) %}{% for b in range(-7, 8) %}{% for c in (-9, -2, -1, 1, 3) %}"
    "{{ 'aé😀bc'[a:b:c] }},{% endfor %}{% endfor %}{% endfor %}{{ ('é' * 400000)[-3:] }}",
    "{% set s = 'aé😀bc' %}{{ s[1] }}{{ s[-1] }}{{ s[9] }}{{ s[1:3] }}{{ s[::-2] }}{{ s[-9:9] }}{{ s[3:0:-1] }}",
    "{{ [[1, 2]].0.1 }}{{ [1][2] is defined }}{{ 'a'.b is defined }}{{ none.a is defined }}{{ {'a': 1}['a'] }}",
    "{% set a = 1 %}{% for i in [1, 2] %}{{ a }}{% set a = 5 %}{{ a }}{% endfor %}{{ a }}{{ i }}",
    "{% set a, b = 1, 2 %}{% set c %} {{ a }}{% set b = 3 %}{% endset %}{{ c ~ b }}",
    "{% for (a, b), c in [((1, 2), 3)] %}{{ a }}{{ b }}{{ c }}{% endfor %}{% for k in {'x': 1} %}{{ k }}{% endfor %}",
    "{% for i in range(9) if i is odd %}{% if i == 3 %}{% continue %}{% elif i == 7 %}{% break %}{% endif %}"
    "{{ [loop.index, loop.revindex, loop.revindex0, loop.length] }}{{ loop.previtem }}{{ loop.nextitem }}{% endfor %}",
    "{% for i in x %}a{% else %}b{% endfor %}{% for i in 'ab' %}{% break %}{% else %}c{% endfor %}",
    "{% for i in 'ab' %}{% for j in 'cde' if loop.first %}{{ loop.index }}{% endfor %}{{ loop.index }}{% endfor %}",
    "{{ range(3) | list }}{{ range(5, 0, -2) | list }}{{ dict(a=1) }}{{ strftime_now('%%') }}{{ pad_token }}",
    r"{{ ' a  b\x1cc '.split() }}{{ ' a b c '.split(none, 1) }}{{ 'a,,b,'.split(',') }}{{ 'a,b,c'.split(',', 1) }}",
    "{{ 'éaé'.strip('é') }}{{ 'aaa'.replace('a', 'bb', 2) }}{{ 'ab'.startswith(('x', 'a')) }}{{ 'aB' | capitalize }}",
    "{{ 'aB'.upper() }}{{ 'aB' | lower }}{{ 12 | replace('1', '3') }}{{ 'xax' | trim('x') }}{{ x | trim }}",
    "{% set d = {'a': 1} %}{{ d.get('a') }}{{ d.get('b') }}{{ d.get('b', 2) }}{{ d.keys() | list }}"
    "{{ d.values() | list }}{{ d | items | list }}{{ x | items | list }}",
    "{{ x | default(1) }}{{ none | default(1) }}{{ '' | d(1, true) }}{{ [1, 2] | first }}{{ 'ab' | last }}"
    "{{ [] | last }}{{ [1, 'a'] | join(', ') }}{{ x | count }}{{ -1 | string | length }}",
    "{{ [0, 1, 2] | select | list }}{{ [1, 2] | reject('in', [1]) | list }}{{ none | selectattr('a') | list }}"
    "{{ messages | map(attribute='role') | join }}{{ 1 if [] | select else 0 }}{{ 1 is eq 1 }}{{ 2 is even }}",
    r"{% set v = {'b': [1, (), {}], 'a': '<é😀\x7f\x01\b\f'} %}{{ v | tojson }}{{ v | tojson(indent=0) }}"
    r"{{ v | tojson(ensure_ascii=true, sort_keys=true, separators=(',', ':')) }}{{ v | tojson(indent='\t') }}",
    *[
        "{% for v in [x, none, true, false, 0, 'a', [], (), {}] %}{{ v is " + test + " }}{% endfor %}"
        for test in ["boolean", "defined", "false", "integer", "iterable", "mapping", "none", "number", "sequence"]
        + ["string", "true", "undefined"]
    ],
]
BAD_SNIPPETS = ["{{ x.y }}", "{{ x + 1 }}", "{{ 'a' + 1 }}", "{{ 1 // 0 }}", "{{ x | tojson }}", "{{ 1 in 'a' }}"]
BAD_SNIPPETS += ["{{ [1] | select | length }}", "{% for a in none %}{% endfor %}", "{% set a, b = [1] %}", "{{ 1 2 }}"]


@pytest.fixture(scope="module")
def probe(bin_dir: Path) -> Probe:
    def ask(**request: Any) -> Any:
        done = subprocess.run([bin_dir / "text_probe"], input=json.dumps(request).encode(), capture_output=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return ask


@pytest.fixture(scope="module")
def awkward() -> list[str]:
    rng = random.Random(1)
    return ["", *FRAGMENTS, *("".join(rng.choices(FRAGMENTS, k=rng.randint(2, 12))) for _ in range(1500))]


@pytest.fixture(scope="module")
def prose(dolly: list[dict[str, str]]) -> list[str]:
    return [row[field] for row in dolly for field in ("instruction", "context", "response")]


def check_tokenizer(probe: Probe, path: Path, texts: list[str]) -> None:
    oracle = Tokenizer.from_file(str(path))
    size = oracle.get_vocab_size()
    encoded = [encoding.ids for encoding in oracle.encode_batch_fast(texts)]
    rng = random.Random(2)
    # Random ids cut characters in half, and some are past the vocabulary.
    ids = encoded + [[rng.randrange(limit) for _ in range(8)] for limit in (300, size + 20) for _ in range(100)]
    ours = probe(tokenizer=str(path), texts=texts, ids=ids)

    assert ours["size"] == size
    for text, got, expected in zip(texts, ours["encoded"], encoded, strict=True):
        assert got == expected, ascii(text[:200])
    for one, got in zip(ids, ours["decoded"], strict=True):
        assert got == [oracle.decode(one, skip_special_tokens=skip) for skip in (True, False)]


def train(pre_tokenizer: PreTokenizer, texts: list[str], *, all_bytes: bool = True, **options: Any) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=1200,
        special_tokens=["<s>", "</s>"],
        initial_alphabet=ByteLevel.alphabet() if all_bytes else [],
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def sentencepiece(texts: list[str], scheme: str, split: bool = False) -> Tokenizer:
    """Mistral's pipeline. The scheme "normalizer" is that of its older files."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = Metaspace()
    trained.train_from_iterator(
        texts, trainers.BpeTrainer(vocab_size=700, special_tokens=["<s>", "</s>"], show_progress=False)
    )
    spec = json.loads(trained.to_str())
    vocabulary = spec["model"]["vocab"]
    vocabulary |= {f"<0x{byte:02X}>": len(vocabulary) + byte for byte in range(256)}
    spec["model"]["byte_fallback"] = True
    spec["pre_tokenizer"] = None
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    if scheme == "normalizer":
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        tokenizer.pre_tokenizer = Metaspace(prepend_scheme=scheme, split=split)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Metaspace(prepend_scheme=scheme) if split else decoders.Sequence(steps)
    return tokenizer


def then_bytes(step: PreTokenizer) -> PreTokenizer:
    return Sequence([step, ByteLevel(add_prefix_space=False, use_regex=False)])


def saved(tokenizer: Tokenizer, folder: Path) -> Path:
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json"


def test_smollm_ids(probe: Probe, smollm: Path, prose: list[str], awkward: list[str]) -> None:
    long_words = [unit * 20_000 for unit in ("a", " ", "ab", "\n ")]
    check_tokenizer(probe, smollm / "tokenizer.json", prose + awkward + long_words)


def test_llama_pipeline(probe: Probe, prose: list[str], awkward: list[str], tmp_path: Path) -> None:
    tokenizer = train(then_bytes(Split(Regex(LLAMA_PATTERN), "isolated")), prose[:300] + awkward, ignore_merges=True)
    frame = processors.TemplateProcessing(single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), frame])
    spec = json.loads(tokenizer.to_str())
    # With merges missing, some words can only be found whole.
    spec["model"]["merges"] = spec["model"]["merges"][::2]
    path = saved(Tokenizer.from_str(json.dumps(spec)), tmp_path)
    check_tokenizer(probe, path, [*prose[:600], *awkward, " " * 100_000 + "x"])


def test_qwen_pipeline(probe: Probe, prose: list[str], awkward: list[str], tmp_path: Path) -> None:
    tokenizer = train(then_bytes(Split(Regex(QWEN_PATTERN), "isolated")), prose[:300] + awkward)
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC()])
    tokenizer.add_tokens(ADDED_TOKENS)
    characters = [chr(code) for code in range(0x30000)]
    composed = [c for c in characters if unicodedata.normalize("NFD", c) != c and not "가" < c <= "힣"]
    texts = [f"{c} {unicodedata.normalize('NFD', c)}" for c in composed]
    texts += [f"a\u0345{c}\u0334" for c in characters if unicodedata.combining(c)]
    check_tokenizer(probe, saved(tokenizer, tmp_path), prose[:600] + awkward + texts)


@pytest.mark.parametrize(
    ("scheme", "split"), [("first", False), ("always", False), ("normalizer", False), ("first", True), ("never", True)]
)
def test_mistral_pipeline(
    probe: Probe, prompts: list[str], awkward: list[str], tmp_path: Path, scheme: str, split: bool
) -> None:
    tokenizer = sentencepiece(prompts, scheme, split)
    tokenizer.add_tokens(ADDED_TOKENS)
    check_tokenizer(probe, saved(tokenizer, tmp_path), [*prompts, *awkward, "▁a", " ▁ b", "<s> a</s>b"])


@pytest.mark.parametrize("fuse", [False, True])
def test_unknown_bytes_and_prefix_space(
    probe: Probe, prose: list[str], awkward: list[str], tmp_path: Path, fuse: bool
) -> None:
    steps = Sequence([Digits(individual_digits=False), ByteLevel(add_prefix_space=True)])
    tokenizer = train(steps, prose[:30], all_bytes=False, unk_token="<s>", fuse_unk=fuse)
    check_tokenizer(probe, saved(tokenizer, tmp_path), awkward[:500])


@pytest.mark.parametrize("behavior", SPLIT_BEHAVIORS)
@pytest.mark.parametrize("invert", [False, True])
def test_split_behaviors(probe: Probe, tmp_path: Path, behavior: str, invert: bool) -> None:
    rng = random.Random(3)
    texts = ["".join(rng.choices("ab. 語、\r\n", k=rng.randint(1, 7))) for _ in range(150)]
    tokenizer = train(ByteLevel(add_prefix_space=False, use_regex=False), texts)
    for pattern in (".", Regex(r"\p{Han}+|\s"), Regex("a*"), Regex("b.")):
        tokenizer.pre_tokenizer = then_bytes(Split(pattern, behavior, invert))
        check_tokenizer(probe, saved(tokenizer, tmp_path), texts)


@pytest.mark.parametrize("name", ["letters", "numbers", "blanks", "digits"])
def test_character_classes(probe: Probe, tmp_path: Path, name: str) -> None:
    """Each step drops characters by their class, so a Unicode table that differs shows in the ids."""
    steps = {
        "letters": Split(Regex(r"\p{L}+"), "removed"),
        "numbers": Split(Regex(r"[^\p{N}]+"), "removed"),
        "blanks": Split(Regex(r"\S+"), "removed"),
        "digits": Sequence([Digits(individual_digits=False), Split(Regex(r"(?<![\s\S])[\s\S]"), "removed", True)]),
    }
    tokenizer = train(then_bytes(steps[name]), [])
    text = "".join(chr(code) for code in range(0x34000) if not 0xD800 <= code < 0xE000)
    ours = probe(tokenizer=str(saved(tokenizer, tmp_path)), texts=[text], ids=[])
    assert ours["encoded"] == [tokenizer.encode(text).ids]


@pytest.fixture(scope="module")
def config(smollm: Path) -> dict[str, Any]:
    return json.loads((smollm / "tokenizer_config.json").read_text())


@pytest.fixture(scope="module")
def render(smollm: Path) -> Callable[[str | None, list[Chat]], list[str]]:
    from transformers import PreTrainedTokenizerFast

    oracle = PreTrainedTokenizerFast.from_pretrained(smollm)
    return lambda template, chats: [
        oracle.apply_chat_template(
            chat, chat_template=template, add_generation_prompt=prompt, tokenize=False, date_string="26 Jul 2024"
        )
        for chat in chats
        for prompt in (False, True)
    ]


def chat_of(system: str, *turns: str) -> Chat:
    chat = [{"role": ("user", "assistant")[index % 2], "content": turn} for index, turn in enumerate(turns)]
    return [{"role": "system", "content": system}, *chat] if system else chat


@pytest.mark.parametrize("name", [None, "dated_headers", "reasoning", "alternating"])
def test_chats(
    probe: Probe,
    render: Probe,
    config: dict[str, Any],
    dolly: list[dict[str, str]],
    awkward: list[str],
    name: str | None,
) -> None:
    template = name and (TEMPLATES / f"{name}.jinja").read_text()
    chats = [chat_of(row["context"], row["instruction"], row["response"]) for row in dolly[: 200 if name else None]]
    chats += [chat_of(*awkward[start : start + 2 + start % 4]) for start in range(400)]
    chats += [
        chat_of("", "Why?", "<think>\nHm.\n</think>\n\nSo.", *more) for more in ([], ["<tool>1</tool>"], ["And?"])
    ]
    (ours,) = probe(config=config, templates=[template], chats=chats)
    assert isinstance(ours, list), ours
    for got, expected in zip(ours, render(template, chats), strict=True):
        assert got == expected


@pytest.mark.filterwarnings("ignore:.*invalid escape sequence")
def test_template_features(probe: Probe, render: Probe, config: dict[str, Any]) -> None:
    chats = [chat_of("Be brief.", "Hello")]
    for snippet, ours in zip(SNIPPETS, probe(config=config, templates=SNIPPETS, chats=chats), strict=True):
        assert ours == render(snippet, chats), snippet


def test_template_errors(probe: Probe, render: Probe, config: dict[str, Any]) -> None:
    from jinja2 import TemplateError

    chats = [chat_of("", "Hello")]
    for snippet, ours in zip(BAD_SNIPPETS, probe(config=config, templates=BAD_SNIPPETS, chats=chats), strict=True):
        with pytest.raises((TemplateError, TypeError, ValueError, ZeroDivisionError)):
            render(snippet, chats)
        assert ours["error"].startswith("model/chat_template.jinja: line 1: "), snippet
