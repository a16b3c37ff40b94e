"""The vLLM plugin, under vLLM's own plugin loader, configuration, requests and grammar manager.

The scheduler and the model are stood in for: these tests make the scheduler's calls, in its order.
"""

import json
import time
from pathlib import Path
from typing import Any

import jsonschema
import pytest
import vllm.plugins
from common import MODEL, PERSON, after, allowed, members
from vllm.config import DeviceConfig, ModelConfig, ParallelConfig, SpeculativeConfig, VllmConfig
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.structured_output.backend_types import StructuredOutputGrammar

import cfgzip_rs.vllm
from cfgzip_rs import Cache, GrammarError, Vocabulary, _cache, compile

DRAFTS = 3
END = 2
VLLMS_OWN = StructuredOutputManager._get_backend


def load_plugins(monkeypatch: pytest.MonkeyPatch, names: str | None) -> None:
    monkeypatch.setattr(vllm.plugins, "plugins_loaded", False)
    if names is None:
        monkeypatch.delenv("VLLM_PLUGINS", raising=False)
        vllm.plugins.load_plugins_by_group("vllm.general_plugins")["cfgzip"]()
    else:
        monkeypatch.setenv("VLLM_PLUGINS", names)
        vllm.plugins.load_general_plugins()


@pytest.fixture(scope="module")
def config() -> Any:
    model = ModelConfig(MODEL, dtype="float32")
    drafts = SpeculativeConfig(
        method="ngram",
        num_speculative_tokens=DRAFTS,
        prompt_lookup_max=2,
        target_model_config=model,
        target_parallel_config=ParallelConfig(),
    )
    return VllmConfig(
        model_config=model, device_config=DeviceConfig("cpu"), speculative_config=drafts
    )


@pytest.fixture
def manager(config: Any, monkeypatch: pytest.MonkeyPatch) -> Any:
    # Recorded so that the plugin's changes are undone.
    monkeypatch.setattr(StructuredOutputManager, "_get_backend", VLLMS_OWN)
    load_plugins(monkeypatch, "cfgzip")
    manager = StructuredOutputManager(config)
    yield manager
    manager.clear_backend()


def submit(manager: Any, params: Any, name: str = "a") -> Any:
    """What the front end and then the engine do with a new request."""
    config = manager.vllm_config
    params.verify(
        config.model_config,
        config.speculative_config,
        config.structured_outputs_config,
        manager.tokenizer,
    )
    params.update_from_generation_config({}, END)
    request = Request(name, [1], params, None)
    manager.grammar_init(request)
    while not request.structured_output_request.is_grammar_ready:
        time.sleep(0.001)
    return request


def constrained(**constraint: Any) -> Any:
    return SamplingParams(structured_outputs=StructuredOutputsParams(**constraint))


def test_a_response_format_with_speculation_rollback_and_a_stop(
    manager: Any, vocabulary: Vocabulary
) -> None:
    form = {"type": "json_schema", "json_schema": {"name": "person", "schema": PERSON}}
    body = ChatCompletionRequest(messages=[], response_format=form, stop_token_ids=[0])
    request = submit(manager, body.to_sampling_params(100, {}))
    text = '{"name": "Ada", "age": 36, "role": "admin"}'
    jsonschema.validate(json.loads(text), PERSON)
    wanted = [*manager.tokenizer.encode(text), 0]
    start = compile(PERSON, vocabulary).matcher([0, END])
    done: list[int] = []
    while len(done) < len(wanted):
        # Two right tokens, and then one that no JSON holds.
        drafts = manager.trim_spec_tokens(request, [*wanted[len(done) :][:2], 1])
        rows = manager.grammar_bitmask({"a": request}, ["a"], {"a": drafts})
        sampled = wanted[len(done) :][:3]
        for count in range(len(sampled)):
            expected = allowed(after(start, done + sampled[:count]), vocabulary.size)
            assert members(rows[count].tolist()) == expected
        assert not manager.accept_tokens(request, [*sampled[:1], 1]) or sampled == [0]
        assert manager.accept_tokens(request, sampled)
        done += sampled
    grammar = request.structured_output_request.grammar
    assert grammar.is_terminated() and grammar.validate_tokens([END]) == []
    grammar.rollback(1)
    assert grammar.validate_tokens([END, END]) == [END]
    # The manager rolls back over a drafted stop token.
    rows = manager.grammar_bitmask({"a": request}, ["a"], {"a": [END, 5, -1]})
    assert members(rows[0].tolist()) == {0, END} and (rows[1:] == -1).all()
    assert not grammar.is_terminated()
    grammar.reset()
    assert grammar.validate_tokens(wanted) == wanted


CALL = {"begin": "<jupyter_code>", "schema": {"type": "boolean"}, "end": "<jupyter_output>"}


@pytest.mark.parametrize(
    ("constraint", "good", "bad"),
    [
        ({"json_object": True}, '{"a": [1]}', "[1]"),
        ({"json": '{"type": "integer"}'}, "-12", "1.5"),
        ({"regex": "a+\r\n"}, "aa\r\n", "aa\n"),
        ({"regex": ""}, "", "a"),
        ({"choice": ["yes", "no"]}, "no", "n"),
        ({"grammar": '# start: "b"\nroot ::= "a" <jupyter_code>'}, "a<jupyter_code>", "a"),
        ({"grammar": 'start: "a" "::="+'}, "a::=", "a"),
        (
            {"structural_tag": json.dumps({"structures": [CALL], "triggers": [CALL["begin"]]})},
            "So <jupyter_code>true<jupyter_output>",
            "So <jupyter_code>1<jupyter_output>",
        ),
    ],
)
def test_each_kind_of_constraint(manager: Any, constraint: Any, good: str, bad: str) -> None:
    request = submit(manager, constrained(**constraint))
    assert not manager.accept_tokens(request, [*manager.tokenizer.encode(bad), END])
    assert manager.accept_tokens(request, [*manager.tokenizer.encode(good), END])


@pytest.mark.parametrize(
    "constraint",
    [{"json": "{"}, {"regex": "("}, {"choice": []}, {"grammar": " "}, {"json_object": False}],
)
def test_a_bad_constraint_is_the_clients_error(manager: Any, constraint: Any) -> None:
    with pytest.raises(VLLMValidationError, match="invalid structured output"):
        submit(manager, constrained(**constraint))


def test_a_failure_in_the_engine_stays_with_its_request(manager: Any) -> None:
    request = submit(manager, constrained(grammar="root ::= <absent>"))
    assert isinstance(request.structured_output_request.grammar, GrammarError)
    # The only token that could follow is this request's stop token.
    params = constrained(choice=["7"])
    params.all_stop_token_ids.update(manager.tokenizer.encode("7"))
    request = submit(manager, params)
    manager.grammar_bitmask({"a": request}, ["a"], {})
    assert not manager.accept_tokens(request, [END])


def test_a_server_starts_warm(
    manager: Any, vocabulary: Vocabulary, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    submit(manager, constrained(json=PERSON))
    Cache(vocabulary, tmp_path).add(
        compile(json.dumps(PERSON, indent=1), vocabulary, "json-schema")
    )
    monkeypatch.setenv("CFGZIP_CACHE", str(tmp_path))
    monkeypatch.setattr(_cache, "compile_grammar", None)
    request = submit(StructuredOutputManager(manager.vllm_config), constrained(json=PERSON))
    assert isinstance(request.structured_output_request.grammar, StructuredOutputGrammar)


def test_the_plugin_is_off_unless_it_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    load_plugins(monkeypatch, None)
    assert StructuredOutputManager._get_backend is VLLMS_OWN


def test_an_unknown_hook_stops_the_server(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(StructuredOutputManager, "_get_backend", lambda self, request: None)
    with pytest.raises(RuntimeError, match=r"hooks of vLLM .*_get_backend takes other parameters"):
        load_plugins(monkeypatch, "cfgzip")
    assert cfgzip_rs.vllm._TESTED == vllm.__version__
