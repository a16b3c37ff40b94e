"""The constraints that XGrammar, vLLM and SGLang build for a list of tools."""

import json
import subprocess
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import vllm.parser.harmony  # noqa: F401 (It registers its builder.)
import xgrammar
from mistral_common.guidance.grammar_factory import GrammarFactory
from mistral_common.protocol.instruct.request import ChatCompletionRequest as MistralRequest
from mistral_common.tokens.tokenizers.base import TokenizerVersion
from sglang.srt.entrypoints.openai import protocol as sglangs
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser.inkling_tokenizer import INKLING_SPECIAL_TOKEN_IDS
from sglang.srt.tokenizer.ergo_tokenizer import ErgoControlProtocol
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser import cohere_command
from vllm.tool_parsers import structural_tag_registry as vllms
from vllm.tool_parsers.utils import get_json_schema_from_tools
from xgrammar.builtin_structural_tag import _structural_tag_registry

from cfgzip_rs._serving.constraint import Constraint

COMMAND = Path(__file__).parents[3] / "target/debug/cfgzip"
FAMILIES = sorted(_structural_tag_registry)
# The special tokens that builders name by id.
ERGO = {f"<ctrl{number}>": 300 + at for at, number in enumerate((0, 100, 1, 2, 3, 4))}
MISTRAL = {"[TOOL_CALLS]": 310, "[ARGS]": 311, "[THINK]": 312, "[/THINK]": 313}
KNOWN_IDS = ERGO | MISTRAL | INKLING_SPECIAL_TOKEN_IDS
STOP = 256

Tools = list[dict[str, Any]]


def tool_list(schemas: dict[str, Any], strict: bool = True) -> Tools:
    return [
        {"type": "function", "function": {"name": name, "parameters": schema, "strict": strict}}
        for name, schema in schemas.items()
    ]


def xgrammar_tag(family: str, tools: Tools, choice: Any = "required", **options: Any) -> str:
    options = {"reasoning": False} | options
    return xgrammar.get_model_structural_tag(family, tools, choice, **options).model_dump_json()


def sample(constraint: Constraint, count: int, *flags: str) -> list[str]:
    """Random texts of our language for a tag or a GBNF grammar."""
    format = "gbnf" if constraint.kind == "grammar" else constraint.kind
    command = [COMMAND, "sample", "-", "--format", format, "--dialect", "xgrammar", "--json"]
    ran = subprocess.run(
        [*command, "-n", str(count), *flags], input=constraint.text.encode(), capture_output=True
    )
    assert ran.returncode == 0, ran.stderr.decode()
    return [json.loads(line) for line in ran.stdout.splitlines()]


def every_constraint(schemas: dict[str, Any]) -> dict[str, Constraint]:
    """By "builder/family/variant". A named choice is of the first tool."""
    named = {"type": "function", "function": {"name": next(iter(schemas))}}
    choices = {"auto": "auto", "required": "required", "named": named}
    found = {}
    for strict, label, reasoning, parallel in product([True, False], choices, *[[False, True]] * 2):
        variant = [label, "strict" * strict, "reasoning" * reasoning, "parallel" * parallel]
        for builder in _xgrammar, _vllm, _sglang:
            built = builder(tool_list(schemas, strict), choices[label], reasoning, parallel)
            for family, constraint in built:
                name = f"{builder.__name__[1:]}/{family}/{'-'.join(filter(None, variant))}"
                found[name] = constraint
    return found


def _xgrammar(tools: Tools, choice: Any, reasoning: bool, parallel: bool) -> Iterator[Any]:
    options = {"reasoning": reasoning, "parallel_tool_calls": parallel}
    for family in FAMILIES:
        yield family, _tag(xgrammar_tag(family, tools, choice, **options))
    for family in "qwen_3", "qwen_3_coder", "glm_4_7":
        tag = xgrammar_tag(family, tools, choice, token_markers=True, **options)
        yield f"{family}+tokens", _tag(tag)


def _vllm(tools: Tools, choice: Any, reasoning: bool, parallel: bool) -> Iterator[Any]:
    fields = {
        "messages": [{"role": "user", "content": "Hi"}],
        "tools": tools,
        "tool_choice": choice,
    }
    request = ChatCompletionRequest(**json.loads(json.dumps(fields)))
    for family in sorted(
        {*vllms.SUPPORTED_STRUCTURAL_TAG_MODELS, *vllms._VLLM_STRUCTURAL_TAG_REGISTRY}
    ):
        level = vllms.ToolStrictLevel.FUNCTION
        arguments = family, request.tools, request.tool_choice, reasoning
        tag = vllms.get_model_structural_tag(*arguments, strict_level=level)
        tag = tag if parallel else vllms.limit_to_single_tool_call(tag)
        yield family, _tag(json.dumps(tag.model_dump()))
    if choice != "auto":
        schema = get_json_schema_from_tools(request.tool_choice, request.tools, parallel)
        yield "json", Constraint("json-schema", json.dumps(schema))
    if choice == "required":
        built_in = [SimpleNamespace(type="web_search_preview")]
        tag = vllms._VLLM_STRUCTURAL_TAG_REGISTRY["harmony"]([], built_in, "auto", reasoning, "")
        yield "harmony+built-in", _tag(json.dumps(tag.model_dump()))
    for model in cohere_command.MODEL_TO_TAG_STYLE:
        yield (
            model,
            _tag(cohere_command.convert_schema_to_structural_tags(None, request.tools, model)),
        )
    for version in TokenizerVersion.v11, TokenizerVersion.v13:
        factory = object.__new__(GrammarFactory)
        factory._tokenizer = SimpleNamespace(version=version)
        names = list(MISTRAL)[: 4 if reasoning else 2]
        factory._special_token_map = {name: f"<[{MISTRAL[name]}]>" for name in names}
        theirs = MistralRequest.from_openai(**fields, parallel_tool_calls=parallel)
        if lark := factory.get_grammar_for_chat_request(theirs, factory.select_jinja_template()):
            yield f"mistral-{version.value}", Constraint("grammar", lark, may_spell_special=True)


def _sglang(tools: Tools, choice: Any, reasoning: bool, parallel: bool) -> Iterator[Any]:
    request = sglangs.ChatCompletionRequest(messages=[], tools=tools, tool_choice=choice)
    ergo = SimpleNamespace(
        control_protocol=ErgoControlProtocol(
            **dict(zip(ErgoControlProtocol.__struct_fields__, ERGO.values(), strict=True))
        ),
        eos_token_id=STOP,
        all_special_ids=[STOP, *ERGO.values()],
    )
    # `response_template` reads its format from a model's files. `beam` is one such format.
    for family in sorted({*FunctionCallParser.ToolCallParserEnum} - {"response_template"}):
        parser = FunctionCallParser(request.tools, family, ergo if family == "ergo" else None)
        built = parser.get_structure_constraint(request.tool_choice, parallel, reasoning)
        match built:
            case "structural_tag", tag:
                yield family, _tag(json.dumps(tag.model_dump(by_alias=True)))
            case "json_schema", schema:
                yield family, Constraint("json-schema", json.dumps(schema))
            case "full_assistant_ebnf", grammar:
                yield family, Constraint("grammar", grammar, may_spell_special=True)
            case _:
                assert built is None


def _tag(text: str) -> Constraint:
    return Constraint("structural-tag", text)
