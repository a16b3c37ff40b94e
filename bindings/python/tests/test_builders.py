"""Whatever the engines build for a list of tools, we serve, to a model with markers as tokens."""

import json
import logging
import re
from typing import Any

import pytest
import xgrammar.testing
from builders import FAMILIES, KNOWN_IDS, STOP, every_constraint, sample
from sglang.srt.entrypoints.openai.transcription_adapters.whisper import WHISPER_AUTODETECT_REGEX

from cfgzip_rs import Artifact, Vocabulary
from cfgzip_rs._serving.compiler import Compiler, Refusal
from cfgzip_rs._serving.constraint import Constraint
from cfgzip_rs._serving.settings import Settings

WEATHER = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "days": {"type": "integer", "minimum": 1},
        "unit": {"enum": ["C", "F"]},
        "hours": {"type": "array", "items": {"type": "integer"}},
    },
    "required": ["city"],
}
NO_ARGUMENTS = {"type": "object", "properties": {}}
CONSTRAINTS = every_constraint({"weather": WEATHER, "now": NO_ARGUMENTS})
DISTINCT = {constraint: name for name, constraint in reversed(CONSTRAINTS.items())}

ARGUMENTS = '{"city": "Oslo", "days": 2}'
CALL = f'{{"name": "weather", "arguments": {ARGUMENTS}}}'
QWEN = "<parameter=city>\nOslo\n</parameter>\n<parameter=days>\n2\n</parameter>\n"
GLM = (
    "<tool_call>weather<arg_key>city</arg_key><arg_value>Oslo</arg_value>"
    "<arg_key>days</arg_key><arg_value>2</arg_value></tool_call>"
)
KIMI_K3 = (
    "<|close|>response<|sep|><|open|>tools<|sep|>"
    '<|open|>call tool="weather" index="1"<|sep|>'
    '<|open|>argument key="city" type="string"<|sep|>Oslo<|close|>argument<|sep|>'
    '<|open|>argument key="%s" type="%s"<|sep|>%s<|close|>argument<|sep|>'
    "<|close|>call<|sep|><|close|>tools<|sep|><|close|>message<|sep|>"
)
HARMONY = (
    "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
    f"<|channel|>commentary to=functions.weather <|constrain|>json<|message|>{ARGUMENTS}<|call|>"
)
HARMONY_CALL = HARMONY.partition("assistant")[2].replace("weather <|con", "weather<|con")
M3 = "]<]minimax[>["


def dsml(calls: str, gap: str = "") -> str:
    return (
        f'\n\n<｜DSML｜{gap}{calls}>\n<｜DSML｜{gap}invoke name="weather">\n'
        f'<｜DSML｜{gap}parameter name="city" string="true">Oslo</｜DSML｜{gap}parameter>\n'
        f'<｜DSML｜{gap}parameter name="days" string="false">2</｜DSML｜{gap}parameter>\n'
        f"</｜DSML｜{gap}invoke>\n</｜DSML｜{gap}{calls}>"
    )


# One call as each family's models write it. XGrammar confirms each of its own.
GENUINE = {
    "xgrammar/cohere": '<cofl:tool_calls><cofl:tool_call id="0" name="weather">'
    '<cofl:value name="city" type="raw">Oslo</cofl:value>'
    '<cofl:value name="days" type="json">2</cofl:value></cofl:tool_call></cofl:tool_calls>',
    "xgrammar/deepseek_r1": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>"
    f"function<｜tool▁sep｜>weather\n```json\n{ARGUMENTS}\n```"
    "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "xgrammar/deepseek_v3_1": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>weather<｜tool▁sep｜>"
    f"{ARGUMENTS}<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "xgrammar/deepseek_v3_2": dsml("function_calls"),
    "xgrammar/deepseek_v4": dsml("tool_calls"),
    "xgrammar/deepseek_v4_1": dsml("calls", " "),
    "xgrammar/exaone": f"<tool_call>{CALL}</tool_call>",
    "xgrammar/gemma_4": '<|tool_call>call:weather{city:<|"|>Oslo<|"|>,days:2}<tool_call|>',
    "xgrammar/glm_4_7": GLM,
    "xgrammar/harmony": HARMONY_CALL,
    "xgrammar/kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.weather:0"
    f"<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
    "xgrammar/kimi_k3": KIMI_K3 % ("days", "number", 2),
    "xgrammar/llama": f'{{"name": "weather", "parameters": {ARGUMENTS}}}',
    "xgrammar/mimo": "<tool_call><function=weather><parameter=city>Oslo</parameter></function>"
    "</tool_call>",
    "xgrammar/minimax": '\n</think>\n\n\n\n\n<minimax:tool_call>\n<invoke name="weather">\n'
    '<parameter name="city">Oslo</parameter>\n</invoke>\n</minimax:tool_call>',
    "xgrammar/minimax_m3": f'{M3}<tool_call>\n{M3}<invoke name="weather">{M3}<city>Oslo{M3}</city>'
    f"{M3}<days>2{M3}</days>{M3}</invoke>\n{M3}</tool_call>",
    "xgrammar/qwen_3": f"<tool_call>\n{CALL}\n</tool_call>",
    "xgrammar/qwen_3_5": f"<tool_call>\n<function=weather>\n{QWEN}</function>\n</tool_call>",
    "xgrammar/qwen_3_coder": f"<tool_call>\n<function=weather>\n{QWEN}</function>\n</tool_call>",
    "vllm/harmony": HARMONY,
    "vllm/harmony+built-in": HARMONY.replace("functions.weather", "browser.search"),
    "vllm/kimi_k3": KIMI_K3 % ("unit", "string", "C"),
    "vllm/ergo": f'<ctrl3>{{"name":"weather","arguments":{ARGUMENTS}}}<ctrl4>',
    "vllm/mistral-v13": f"[TOOL_CALLS]weather[ARGS]{ARGUMENTS}",
    "sglang/beam": " to=weather<|channel|>analysis <|constrain|>xml<|message|>"
    '<rfl:parameter name="city">\nOslo\n</rfl:parameter><|call|>',
    "sglang/ergo": f'<ctrl3>{{"name":"weather","arguments":{ARGUMENTS}}}<ctrl4>',
    "sglang/gpt-oss": HARMONY_CALL,
}
# Whole turns, under other variants than `required-strict-parallel`.
TURNS = {
    "sglang/glm47/required-reasoning": f"Hm.</think>{GLM}",
    "sglang/gpt-oss/auto-strict-parallel": "<|channel|>final<|message|>Cold.<|return|>",
    "sglang/inkling/auto-parallel": "<|message_model|>weather<|content_invoke_tool_json|>"
    f'{{"name":"weather","args":{ARGUMENTS}}}<|end_message|><|content_model_end_sampling|>',
    "sglang/mistral/auto-strict-parallel": "[THINK]Hm.[/THINK][TOOL_CALLS] "
    f'[{{"name":"weather", "arguments":{ARGUMENTS}}}]',
    "vllm/mistral-v13/auto-strict-reasoning": "[THINK]Hm.[/THINK]"
    f"[TOOL_CALLS]weather[ARGS]{ARGUMENTS}",
}
WHISPER = "<|en|><|transcribe|><|notimestamps|> Hello."

# Every marker is a special token here, which is harder than with any one model.
SHAPES = r'｜DSML｜|\]<\]minimax\[>\[|<\|"\|>|<(?!/?｜DSML)[^<>\s="\\]+>|\[/?[A-Z_]{4,}\]'
ENDINGS = ["<|call|>", "<|return|>", "<|observation|>", "<|content_model_end_sampling|>"]


def marker_ids() -> dict[str, int]:
    texts = [*GENUINE.values(), *TURNS.values(), *ENDINGS, WHISPER]
    for each in DISTINCT:
        is_tag = each.kind == "structural-tag"
        texts += [json.dumps(json.loads(each.text), ensure_ascii=False)] if is_tag else []
    # A tool's own key is no marker, though one style writes it like one.
    keys = {f"<{slash}{key}>" for key in WEATHER["properties"] for slash in ("", "/")}
    markers = sorted({*re.findall(SHAPES, "\n".join(texts))} - keys - {*KNOWN_IDS})
    return KNOWN_IDS | {marker: token for token, marker in enumerate(markers, 400)}


IDS = marker_ids()
STOP_IDS = [STOP, *(IDS[ending] for ending in ENDINGS)]
MARKER = re.compile("(" + "|".join(map(re.escape, sorted(IDS, key=len, reverse=True))) + ")")


def tokenize(text: str) -> list[int]:
    """Up to the first stop token, which is added if the text has none."""
    tokens = [
        t for part in MARKER.split(text) for t in ([IDS[part]] if part in IDS else part.encode())
    ]
    return next((tokens[: at + 1] for at, t in enumerate(tokens) if t in STOP_IDS), [*tokens, STOP])


@pytest.fixture(scope="module")
def compiler() -> Compiler:
    tokens: list[Any] = [bytes([byte]) for byte in range(256)] + [b"<|stop|>"]
    tokens += [None] * (max(IDS.values()) - STOP)
    for marker, token in IDS.items():
        tokens[token] = marker.encode()
    vocabulary = Vocabulary.from_tokens(tokens, STOP_IDS, special_ids=[STOP, *IDS.values()])
    return Compiler(lambda: vocabulary, Settings(), logging.getLogger("cfgzip_rs"), 4 << 30)


def masked(artifact: Artifact, text: str) -> str | None:
    """Where the masks stop a model that writes `text`."""
    matcher, tokens = artifact.matcher(), tokenize(text)
    words = memoryview(bytearray(4 * artifact.bitmask_words)).cast("i")
    for at, token in enumerate(tokens):
        matcher.fill_bitmask(words)
        if not (words[token // 32] >> token % 32 & 1 and matcher.accept(token)):
            spelled = {number: marker.encode() for marker, number in IDS.items()} | {
                STOP: b"(stop)"
            }
            written = b"".join(spelled.get(each) or bytes([each]) for each in tokens[: at + 1])
            return f"the last token of {written[-120:].decode(errors='replace')!r}"
    return None


def test_every_constraint_compiles(compiler: Compiler) -> None:
    outcomes = {name: compiler.submit(constraint).result() for constraint, name in DISTINCT.items()}
    assert {name: each for name, each in outcomes.items() if isinstance(each, Refusal)} == {}
    families = {name.rpartition("/")[0] for name in CONSTRAINTS}
    print(f"{len(outcomes)} distinct constraints of {len(families)} builders compile")
    assert len(families) > 90


@pytest.mark.parametrize("name", [*GENUINE, *TURNS])
def test_each_token_of_a_genuine_call_is_allowed(compiler: Compiler, name: str) -> None:
    text = GENUINE.get(name) or TURNS[name]
    constraint = CONSTRAINTS[name if name in TURNS else f"{name}/required-strict-parallel"]
    if name.startswith("xgrammar/"):
        grammar = xgrammar.Grammar.from_structural_tag(constraint.text)
        assert xgrammar.testing._is_grammar_accept_string(grammar, text)
    assert masked(compiler.submit(constraint).result(), text) is None


def test_every_family_of_xgrammar_has_a_genuine_call() -> None:
    assert {f"xgrammar/{family}" for family in FAMILIES} <= set(GENUINE)


def test_sglangs_regex_for_whisper(compiler: Compiler) -> None:
    constraint = Constraint("regex", WHISPER_AUTODETECT_REGEX, may_spell_special=True)
    assert masked(compiler.submit(constraint).result(), WHISPER) is None


def test_a_json_string_holds_no_special_token(compiler: Compiler) -> None:
    artifact = compiler.submit(CONSTRAINTS["xgrammar/qwen_3/required-strict-parallel"]).result()
    assert masked(artifact, GENUINE["xgrammar/qwen_3"].replace("Oslo", "<|end|>")).endswith(
        "<|end|>'"
    )


def test_markers_are_allowed_as_tokens_wherever_they_are_as_text(compiler: Compiler) -> None:
    faults, count = {}, 0
    for constraint, name in DISTINCT.items():
        # A text cannot be drawn for a grammar that gives tokens by id. Those have genuine calls.
        if constraint.kind != "json-schema" and not re.search(
            r'token": ?\d|<\[\d', constraint.text
        ):
            artifact = compiler.submit(constraint).result()
            for text in sample(constraint, 4):
                count += 1
                if where := masked(artifact, text):
                    faults[name] = where
    assert faults == {} and count > 2000


def test_a_refusal_names_the_tool(compiler: Compiler) -> None:
    broken = {"type": "object", "properties": {"at": {"type": "array", "items": {"pattern": "(a"}}}}
    built = every_constraint({"weather": WEATHER, "set_clock": broken, "now": NO_ARGUMENTS})
    outcomes = {
        name: compiler.submit(constraint).result()
        for name, constraint in built.items()
        if name.endswith("/required-strict-parallel") and "(a" in constraint.text
    }
    messages = {name: outcome.message for name, outcome in outcomes.items()}
    unclear = {
        name: message
        for name, message in messages.items()
        if not ("set_clock" in message and "never closed" in message) or "weather" in message
    }
    assert unclear == {} and len(messages) > 80
