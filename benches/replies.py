"""Checks `Generator` against Transformers, and measures what its loop adds to the model's time.

pip install ./crates/tenrun-py -r benches/text-requirements.txt
python benches/replies.py check FOLDER NAME   # a float32 export of the model NAME on Hugging Face
python benches/replies.py loop FOLDER...
"""

import sys
import time
from pathlib import Path
from typing import Any

import tenrun

PROMPTS = [
    "What is the capital of France?",
    "Translate to German: The house is wonderful, and the garden is larger than the street.",
    "Write a long story about a lighthouse keeper.",
    "Résumé en une phrase, s'il te plaît : 猫が好きです 😀",
    "Summarize: "
    + "The river rose all night, and by morning the bridge was closed. " * 50,
]
TOKENS, ROUNDS = 64, 5
OPTIONS: dict[str, dict[str, Any]] = {
    "greedy": {"temperature": 0},
    "top-k, top-p and a penalty": {
        "temperature": 0.7,
        "top_p": 0.9,
        "repetition_penalty": 1.1,
        "seed": 0,
    },
}


def check(folder: str, name: str) -> None:
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    has_encoder = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
    kind = (
        transformers.AutoModelForSeq2SeqLM
        if has_encoder
        else transformers.AutoModelForCausalLM
    )
    model, generator = (
        kind.from_pretrained(name, dtype=torch.float32),
        tenrun.Generator(folder),
    )
    messages: list[dict[str, str]] = []
    for prompt in PROMPTS:
        messages = [] if has_encoder else messages
        messages.append({"role": "user", "content": prompt})
        tokens = tokenizer.encode(prompt)
        if tokenizer.chat_template:
            tokens = tokenizer.apply_chat_template(messages, add_generation_prompt=True)
        output = model.generate(
            torch.tensor([tokens]), do_sample=False, max_new_tokens=TOKENS
        )
        expected = output[0, 1 if has_encoder else len(tokens) :].tolist()
        reply = generator.stream(messages, temperature=0, max_tokens=TOKENS)
        text = reply.text()
        assert reply.tokens == expected, (prompt, text)
        assert text == tokenizer.decode(
            expected, True, clean_up_tokenization_spaces=False
        ), text
        messages.append({"role": "assistant", "content": text})
        print(
            f"{len(expected)} equal tokens after {len(tokens)}, of which {reply.reused_tokens} were cached"
        )


def loop(folder: str) -> None:
    """Times whole replies, from the chat template to the last piece of text in Python."""
    generator = tenrun.Generator(folder)
    for name, options in OPTIONS.items():
        whole = model = tokens = 0.0
        for _ in range(ROUNDS):
            start = time.perf_counter()
            reply = generator.stream(PROMPTS[2], max_tokens=2 * TOKENS, **options)
            "".join(reply)
            whole += time.perf_counter() - start
            model, tokens = model + reply.model_seconds, tokens + len(reply.tokens)
        added = whole / model - 1
        print(
            f"| {Path(folder).name} | {name} | {1e3 * model / tokens:.1f} | {added:.1%} |"
        )
        assert added < 0.03


if __name__ == "__main__":
    if sys.argv[1] == "check":
        check(*sys.argv[2:])
    else:
        for path in sys.argv[2:]:
            loop(path)
