"""``local/NAME``: an instruction model run by transformers, read by its levels' probabilities."""

import os
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from judgekit.data.judge import Judge, digest
from judgekit.errors import JudgeError
from judgekit.judge.backends import hub
from judgekit.judge.backends.faults import too_long
from judgekit.judge.backends.protocol import Reply, Request

#: For models such as T5, whose positions are relative and so have no limit of their own.
_DEFAULT_CONTEXT = 2048
#: Below this, the model wants to say something else, and the levels' shares of it mean nothing.
_LEAST_MASS = 1e-3
_FEWEST_TOKENS = 200
_PLACEHOLDER = "judgekit-prompt-goes-here"

Tokens = tuple[int, ...]


class Local:
    def __init__(self, judge: Judge) -> None:
        name, self._levels = judge.model.removeprefix("local/"), judge.rubric.scale.levels
        if not (find_spec("torch") and find_spec("transformers")):
            raise JudgeError(
                "local models need torch and transformers",
                'In judgekit\'s folder, run: pip install ".[local]"',
            )
        folder = Path(name).expanduser()
        self._is_folder = folder.is_dir()
        self._name = str(folder) if self._is_folder else name
        if self._is_folder:
            files = sorted(path for path in folder.iterdir() if path.is_file())
            self.version = digest(
                [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in files]
            )[:16]
        elif name.startswith(("/", ".", "~")) or name.count("/") > 1:
            raise JudgeError(f"there is no folder {name}", "Check the path after local/")
        else:
            self.version = hub.fetch(name, "config.json").parent.name

    async def complete(self, request: Request) -> Reply:
        _, model = self._parts
        prompt = self._encode("\n\n".join(filter(None, (request.system, request.prompt))))
        answers = self._answers(self._levels)
        limit = getattr(model.config.get_text_config(), "max_position_embeddings", _DEFAULT_CONTEXT)
        if (needed := len(prompt) + max(len(a) for level in answers for a in level)) > limit:
            return too_long(f"it takes {needed:,} tokens, and there is room for {limit:,}")
        next_token = cache(self._predictor(prompt))
        mass = np.array([sum(_chance(a, next_token) for a in level) for level in answers])
        if not mass.sum() >= _LEAST_MASS:
            return Reply(problem="the model gives the levels almost no probability")
        return Reply(probabilities=(mass / mass.sum()).round(6).tolist())

    def _encode(self, prompt: str) -> list[int]:
        """Tokens for the prompt, in which a special token's name stays plain text."""
        tokenizer, model = self._parts
        if model.config.is_encoder_decoder:
            return list(tokenizer.encode(prompt, split_special_tokens=True))
        if not tokenizer.chat_template:
            return list(tokenizer.encode(f"{prompt}\nAnswer:", split_special_tokens=True))
        framed = tokenizer.apply_chat_template(
            [{"role": "user", "content": _PLACEHOLDER}],
            add_generation_prompt=True,
            tokenize=False,
            enable_thinking=False,
        )
        before, after = (
            tokenizer.encode(part, add_special_tokens=False) for part in framed.split(_PLACEHOLDER)
        )
        return [
            *before,
            *tokenizer.encode(prompt, add_special_tokens=False, split_special_tokens=True),
            *after,
        ]

    def _answers(self, levels: Sequence[str]) -> list[set[Tokens]]:
        """Each level's likely spellings. One that starts another, as 1 does 10, must end there."""
        tokenizer, _ = self._parts
        answers = [
            {
                tuple(tokenizer.encode(space + spelling, add_special_tokens=False))
                for spelling in (level, level.lower(), level.capitalize())
                for space in ("", " ")
            }
            for level in levels
        ]
        every = [answer for level in answers for answer in level]
        if len(set(every)) < len(every) or any(tokenizer.unk_token_id in a for a in every):
            raise JudgeError(
                f"{self._name} cannot spell the rubric's levels",
                "Rename them, or use another model",
            )
        starts = {answer[:at] for answer in every for at in range(len(answer))}
        return [
            {(*a, tokenizer.eos_token_id) if a in starts else a for a in level} for level in answers
        ]

    def _predictor(self, prompt: list[int]) -> Callable[[Tokens], Any]:
        """A function from the start of an answer to the log-probabilities of its next token."""
        import torch

        _, model = self._parts

        def tensor(tokens: Sequence[int]) -> Any:
            return torch.tensor([tokens], device=model.device)

        two_part = model.config.is_encoder_decoder
        read = model.get_encoder()(tensor(prompt)) if two_part else None

        def predict(start: Tokens) -> Any:
            if two_part:
                said = tensor([model.config.decoder_start_token_id, *start])
                output = model(encoder_outputs=read, decoder_input_ids=said)
            else:
                output = model(tensor([*prompt, *start]), logits_to_keep=1)
            return output.logits[0, -1].float().log_softmax(-1).cpu().numpy().astype(float)

        return predict

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        hub.silence_telemetry()
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
        import torch
        import transformers

        transformers.utils.logging.disable_progress_bar()

        def load(loader: Any, **options: Any) -> Any:
            """From the disk if all of it is there, so that the network is not touched."""
            options |= {"trust_remote_code": False}
            options |= {} if self._is_folder else {"revision": self.version}
            for local in (True,) if self._is_folder else (True, False):
                try:
                    found = loader.from_pretrained(self._name, local_files_only=local, **options)
                    # With its files missing, a tokenizer loads all the same, and knows no words.
                    if loader is transformers.AutoTokenizer and found.vocab_size < _FEWEST_TOKENS:
                        raise ValueError("its tokenizer's files are missing")
                    break
                except (OSError, ValueError, TypeError):
                    if self._is_folder or not local:
                        raise
            return found

        try:
            two_part = load(transformers.AutoConfig).is_encoder_decoder
            kind = (
                transformers.AutoModelForSeq2SeqLM
                if two_part
                else transformers.AutoModelForCausalLM
            )
            on_gpu = torch.cuda.is_available()
            model, found = load(
                kind, dtype="auto" if on_gpu else torch.float32, output_loading_info=True
            )
            tokenizer = load(transformers.AutoTokenizer)
        except Exception as error:  # transformers has no class of its own for these.
            raise JudgeError(
                f"{self._name} could not be loaded ({str(error).splitlines()[0][:200]})",
                "Name an instruction model that transformers can run without custom code",
            ) from error
        if found["missing_keys"]:  # transformers would fill them in at random.
            raise JudgeError(
                f"{self._name} lacks the weights to write text", "Name an instruction model"
            )
        return tokenizer, model.to("cuda" if on_gpu else "cpu").eval().requires_grad_(False)


def _chance(answer: Tokens, next_token: Callable[[Tokens], Any]) -> float:
    """The probability of an answer. One that starts hopelessly is not worth another pass."""
    chance = 1.0
    for at, token in enumerate(answer):
        chance *= np.exp(next_token(answer[:at])[token])
        if chance < 1e-9:
            return 0.0
    return chance
