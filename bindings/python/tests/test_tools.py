"""Lists of tools and pydantic types as grammars, and each family against XGrammar's builder."""

import itertools
import json
import random
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import pydantic
import pytest
import xgrammar
from common import BYTES, allowed, members

from cfgzip_rs import Artifact, Cache, GrammarError, Vocabulary, compile, tool_calls

ROOT = Path(__file__).parents[3]
WEATHER = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"enum": [1, 3]}},
    "required": ["city"],
    "additionalProperties": False,
}
SWITCH = {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": schema}}
    for name, schema in [("get", WEATHER), ("get_all", SWITCH)]
]

JSON = '{"city": "Oslo", "days": 3}'
QWEN = "<parameter=city>\nOslo\n</parameter>\n<parameter=days>\n3\n</parameter>"
DSML = (
    '<｜DSML｜{0}invoke name="get">\n<｜DSML｜{0}parameter name="city" string="true">Oslo'
    "</｜DSML｜{0}parameter>\n</｜DSML｜{0}invoke>\n"
).format
M3 = "]<]minimax[>["
# By XGrammar's name for a family: a call as its models write one.
CALLS = {
    "qwen_3": f'<tool_call>\n{{"name": "get", "arguments": {JSON}}}\n</tool_call>',
    "qwen_3_coder": f"<tool_call>\n<function=get>\n{QWEN}\n</function>\n</tool_call>",
    "llama": f'{{"name": "get", "parameters": {JSON}}}',
    "deepseek_r1": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>get\n"
    f"```json\n{JSON}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "deepseek_v3_1": f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>get<｜tool▁sep｜>{JSON}"
    "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "deepseek_v3_2": f"\n\n<｜DSML｜function_calls>\n{DSML('')}</｜DSML｜function_calls>",
    "deepseek_v4": f"\n\n<｜DSML｜tool_calls>\n{DSML('')}</｜DSML｜tool_calls>",
    "deepseek_v4_1": f"\n\n<｜DSML｜ calls>\n{DSML(' ')}</｜DSML｜ calls>",
    "glm_4_7": "<tool_call>get<arg_key>city</arg_key><arg_value>Oslo</arg_value></tool_call>",
    "kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.get:0"
    f"<|tool_call_argument_begin|>{JSON}<|tool_call_end|><|tool_calls_section_end|>",
    "kimi_k3": '<|close|>response<|sep|><|open|>tools<|sep|><|open|>call tool="get" index="1"'
    '<|sep|><|open|>argument key="city" type="string"<|sep|>Oslo<|close|>argument<|sep|>'
    "<|close|>call<|sep|><|close|>tools<|sep|><|close|>message<|sep|>",
    "minimax": '\n<minimax:tool_call>\n<invoke name="get">\n<parameter name="city">Oslo'
    "</parameter>\n</invoke>\n</minimax:tool_call>",
    "minimax_m3": f'{M3}<tool_call>\n{M3}<invoke name="get">{M3}<city>Oslo{M3}</city>'
    f"{M3}</invoke>\n{M3}</tool_call>",
    "gemma_4": '<|tool_call>call:get{city:<|"|>Oslo<|"|>,days:3}<tool_call|>',
    "harmony": f"<|channel|>commentary to=functions.get <|constrain|>json<|message|>{JSON}<|call|>",
    "mimo": f"<tool_call><function=get>{QWEN}</function></tool_call>",
    "cohere": '<cofl:tool_calls><cofl:tool_call id="0" name="get"><cofl:value name="city" '
    'type="raw">Oslo</cofl:value></cofl:tool_call></cofl:tool_calls>',
    "exaone": f'<tool_call>{{"name": "get", "arguments": {JSON}}}</tool_call>',
}
THOUGHTS = dict.fromkeys(CALLS, "<think>Hm.</think>") | {
    **dict.fromkeys(["qwen_3", "qwen_3_coder", "minimax", "exaone"], "<think>Hm.</think>\n\n"),
    "llama": "",
    "kimi_k3": "Hm.<|close|>think<|sep|><|open|>response<|sep|>",
    "minimax_m3": "<mm:think>Hm.</mm:think>",
    "gemma_4": "<|channel>thought\nHm.<channel|>",
    "harmony": "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant",
    "cohere": "Hm.<|END_THINKING|>",
}
MARKER = re.compile(
    r"(<\|[^<>]+>|<[a-z_]+\|>|<｜tool[^<>]+>|｜DSML｜|\]<\]minimax\[>\["
    r"|</?(?:mm:|minimax:|cofl:)?(?:think|tool_calls?|arg_key|arg_value)>)"
)


def accepts(artifact: Artifact, text: str) -> bool:
    matcher = artifact.matcher()
    return matcher.accept_bytes(text.encode()) and matcher.is_complete()


def test_every_family_is_tested_and_in_the_manual() -> None:
    with pytest.raises(GrammarError, match="no tool format") as refusal:
        tool_calls(TOOLS, "?" * 9)
    names = str(refusal.value).split("are")[1].split("`")[1::2]
    rows = re.findall(r"^\| `([a-z][^`]*)` \|", (ROOT / "docs/tool-calls.md").read_text(), re.M)
    assert rows == names
    assert [tool_calls(TOOLS, it) for it in names] == [tool_calls(TOOLS, it) for it in CALLS]
    with pytest.raises(GrammarError, match=r"one of `deepseek-r1`, `deepseek-v3\.1`"):
        tool_calls(TOOLS, "deepseek")


@pytest.mark.parametrize("family", CALLS)
@pytest.mark.parametrize("choice", ["auto", "required", "get"])
def test_a_genuine_call_passes_with_its_markers_as_special_tokens(family: str, choice: str) -> None:
    parts = MARKER.split(THOUGHTS[family] + CALLS[family])
    names = ["<|stop|>", *sorted(set(parts[1::2]))]
    stops = [256 + names.index(name) for name in ("<|stop|>", "<|call|>") if name in names]
    spellings = [bytes([byte]) for byte in range(256)] + [name.encode() for name in names]
    vocabulary = Vocabulary.from_tokens(spellings, stops, special_ids=range(256, len(spellings)))
    matcher = compile(
        tool_calls(TOOLS, family, choice=choice, reasoning=True), vocabulary
    ).matcher()
    for index, part in enumerate(parts):
        for token in [256 + names.index(part)] if index % 2 else part.encode():
            assert token in allowed(matcher, vocabulary.size) and matcher.accept(token), part
    assert matcher.is_terminated() or matcher.accept(256)


def strings_in(value: Any) -> Iterator[str]:
    """The fixed texts of a structural tag."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if key in ("begin", "end", "value", "separator"):
            yield from [inner] if isinstance(inner, str) else inner
        elif isinstance(inner, dict | list) and key != "json_schema":
            yield from strings_in(inner)


def walk(
    pieces: list[str], options: Callable[[], set[int]], accept: Any, chance: random.Random
) -> str | None:
    """A random text, mostly of long pieces so that it ends. The id after the pieces stops."""
    text = ""
    for _ in range(400):
        if not (tokens := sorted(options())):
            break
        weights = [len(pieces[it]) ** 2 if it < len(pieces) else 200 for it in tokens]
        (token,) = chance.choices(tokens, weights)
        if token == len(pieces):
            return text
        assert accept(token)
        text += pieces[token]
    return None


@pytest.mark.parametrize("family", CALLS)
def test_a_family_agrees_with_xgrammars_builder(family: str) -> None:
    chance, calls = random.Random(0), 0
    named = {"type": "function", "function": {"name": "get"}}
    for choice, parallel, reasoning in itertools.product(
        ["auto", "required", "get"], [True, False], [False, True]
    ):
        theirs = xgrammar.get_model_structural_tag(
            family,
            TOOLS,
            named if choice == "get" else choice,
            reasoning,
            parallel_tool_calls=parallel,
        )
        tag = tool_calls(TOOLS, family, choice=choice, parallel=parallel, reasoning=reasoning)
        # What ends a string in each style is among the pieces of a call.
        closers = re.findall(r"Oslo\n?(.+?(?:<\|sep\|>|[a-z|]>))", CALLS[family])
        long = {*strings_in(theirs.model_dump()), *closers, '"}', '", "days": 3}'} - {""}
        # Without a dot, since only we write 3 as 3.0 too.
        short = set("".join(long) + CALLS[family] + "truefalse_on1{}:,json") - {"."}
        pieces = sorted(long | short)
        spellings = [piece.encode() for piece in pieces] + [b"<|stop|>"]
        stop, size = len(pieces), len(spellings)
        compiler = xgrammar.GrammarCompiler(
            xgrammar.TokenizerInfo(spellings, stop_token_ids=[stop]), max_threads=1
        )
        compiled = compiler.compile_structural_tag(theirs)
        bitmask = xgrammar.allocate_token_bitmask(1, size)
        spellings += [bytes([byte]) for byte in range(256)]
        vocabulary = Vocabulary.from_tokens(spellings, [stop], special_ids=[stop])
        ours = compile(tag, vocabulary, whitespace="unbounded", key_order="declared")

        for _ in range(6):
            peer = xgrammar.GrammarMatcher(compiled)

            def of_peer(peer: Any = peer, bitmask: Any = bitmask, size: int = size) -> set[int]:
                peer.fill_next_token_bitmask(bitmask)
                return {it for it in members(bitmask[0].tolist()) if it < size}

            text = walk(pieces, of_peer, peer.accept_token, chance)
            if text is not None and not is_their_fault(family, choice, text):
                text = without_misread_padding(family, text)
                assert accepts(ours, text), f"{choice} {parallel} {reasoning} {text!r}"
                calls += "city" in text

            own = ours.matcher()

            def of_own(own: Any = own, size: int = size) -> set[int]:
                return {it for it in allowed(own, size + 256) if it < size}

            text = walk(pieces, of_own, own.accept, chance)
            if text is not None and not is_our_addition(family, choice, reasoning, text):
                peer = xgrammar.GrammarMatcher(compiled)
                is_accepted = peer.accept_string(text) and peer.accept_token(stop)
                assert is_accepted, f"{choice} {parallel} {reasoning} {text!r}"
                calls += "city" in text
    assert calls >= 20


def without_misread_padding(family: str, text: str) -> str:
    """XGrammar allows whitespace in two places where the engines' parsers misread it."""
    if family == "gemma_4":
        return re.sub(r"\s+,", ",", text)
    return re.sub(r"(<parameter=on>)\s*(true|false)\s*(</parameter>)", r"\1\2\3", text)


def is_their_fault(family: str, choice: str, text: str) -> bool:
    """XGrammar takes an answer without the required call, and calls inside reasoning."""
    if family == "harmony":
        in_message = re.search(
            r"(final|analysis)<\|message\|>((?!<\|(end|return)\|>).)*<\|[^er]", text, re.S
        )
        return bool(in_message) or (choice != "auto" and "<|call|>" not in text)
    closers = [it for it in MARKER.findall(THOUGHTS[family])[-1:] if family != "kimi_k3"]
    thought = text.rpartition(closers[0])[0] if closers else ""
    return bool(MARKER.search(thought.removeprefix(THOUGHTS[family].partition("Hm.")[0])))


def is_our_addition(family: str, choice: str, reasoning: bool, text: str) -> bool:
    """What docs/tool-calls.md lists, and an opener of reasoning that a template may leave out."""
    if family == "harmony":
        more = r"functions\.\w+ <|commentary<\|message" + ("" if reasoning else "|analysis<")
        return bool(re.search(more, text))
    closer = "".join(MARKER.findall(THOUGHTS[family].partition("Hm.")[2])[:1])
    has_thought = "think<" in text if family == "kimi_k3" else bool(closer) and closer in text
    opener = re.match(r"<(mm:)?think>|<\|open\|>think|<\|START", text) and family != "mimo"
    return bool(opener) or (choice == "auto" and (reasoning or has_thought or family == "minimax"))


@pytest.mark.parametrize(("index", "family"), [*enumerate(CALLS)])
def test_the_tools_of_real_servers_compile(index: int, family: str) -> None:
    folder = ROOT.parent / "shared/tool-sets"
    if not folder.is_dir():
        pytest.skip("../shared is not there")
    name = ["filesystem", "git", "github", "memory", "playwright", "time"][index % 6]
    compile(tool_calls(json.loads((folder / f"{name}.json").read_text()), family), BYTES)


def test_each_providers_list_gives_the_same_tag() -> None:
    class Tool(pydantic.BaseModel):
        name: str
        input_schema: dict[str, Any] = pydantic.Field(alias="inputSchema")

    mcp = {"name": "get", "inputSchema": WEATHER}
    lists: list[Any] = [
        [{"type": "function", "name": "get", "parameters": WEATHER, "strict": False}],
        [{"name": "get", "description": "Weather", "input_schema": WEATHER}],
        {"jsonrpc": "2.0", "result": {"tools": [mcp]}},
        {"toolConfig": {"tools": [{"toolSpec": {**mcp, "inputSchema": {"json": WEATHER}}}]}},
        [Tool.model_validate(mcp)],
    ]
    assert all(tool_calls(it, "llama") == tool_calls(TOOLS[:1], "llama") for it in lists)


@pytest.mark.parametrize("directly", [False, True])
def test_arguments_are_an_object_and_none_without_a_schema(directly: bool) -> None:
    tools = [{"name": "a"}, {"name": "b", "parameters": {"properties": {"x": {"const": 1}}}}]
    if directly:
        artifact = compile({"tools": tools}, BYTES, tool_format="llama", tool_choice="required")
    else:
        artifact = compile(tool_calls(tools, "llama", choice="required"), BYTES)
    for name, arguments in itertools.product("ab", ["{}", '{"x": 1}', '{"x": 2}', "3"]):
        is_valid = arguments == "{}" or (name, arguments) == ("b", '{"x": 1}')
        assert accepts(artifact, f'{{"name": "{name}", "parameters": {arguments}}}') == is_valid


@pytest.mark.parametrize(
    ("tools", "choice", "words"),
    [
        ([], "auto", "is empty"),
        ([3], "auto", "no `name`"),
        (TOOLS * 2, "auto", "two tools named `get_all`"),
        ([{"type": "web_search"}], "auto", "`web_search` has no schema"),
        ([{"name": 'a"'}], "auto", "a name cannot"),
        ([{"name": "a", "params": WEATHER}], "auto", "`a`: its schema belongs under"),
        ([{"name": "a", "parameters": "{}"}], "auto", "`a`: its schema is not"),
        ([{"name": "a", "parameters": {"type": "string"}}], "auto", "`a`: its arguments must"),
        (TOOLS, "requried", "did you mean `required`"),
    ],
)
def test_a_bad_list_is_refused(tools: Any, choice: str, words: str) -> None:
    with pytest.raises(GrammarError, match=words):
        tool_calls(tools, "hermes", choice=choice)


def test_every_faulty_tool_is_named() -> None:
    schemas = [{"type": "object", "$ref": "#/no"}, WEATHER, {"not": {}}]
    tools = [{"name": name, "parameters": it} for name, it in zip("abc", schemas, strict=True)]
    with pytest.raises(GrammarError) as refusal:
        compile(json.dumps(tools, indent=1), BYTES, tool_format="glm")
    assert re.findall(r":(\d+):\d+: the tool `(\w)`", str(refusal.value)) == [
        ("6", "a"),
        (str(json.dumps(tools, indent=1).split('"c"')[0].count("\n") + 1), "c"),
    ]


def test_pydantic_types_and_tags_need_no_format() -> None:
    class Pet(pydantic.BaseModel):
        kind: Literal["cat"] = pydantic.Field(alias="Kind")

    for compiler in lambda grammar: compile(grammar, BYTES), Cache(BYTES).compile:
        assert accepts(compiler(Pet), '{"Kind": "cat"}') and not accepts(compiler(Pet), "{}")
        pets = compiler(pydantic.TypeAdapter(list[Pet]))
        assert accepts(pets, '[{"Kind": "cat"}]') and not accepts(pets, "[1]")
        old_form = {
            "structures": [{"begin": "<a>", "schema": SWITCH, "end": "."}],
            "triggers": ["<"],
        }
        assert accepts(compiler(old_form), 'So <a>{"on": true}.')
    with pytest.raises(TypeError, match="a pydantic model"):
        compile(Pet(Kind="cat"), BYTES)  # type: ignore[arg-type]
    tag = tool_calls([{"name": "a", "parameters": Pet}], "llama", choice="a")
    assert accepts(compile(tag, BYTES), '{"name": "a", "parameters": {"Kind": "cat"}}')
