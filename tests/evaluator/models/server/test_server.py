import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from jinja2 import Template

import vlbicle
from tests.support.chat_server import KEY, SWEEP, ChatServer, image_data
from tests.support.data import picture, predictions, snapshot
from tests.support.models import Parrot
from tests.support.servers import serving
from vlbicle import Endpoint, IncompleteError, InputError, Turn
from vlbicle.builders.build import starter
from vlbicle.common.images import decode
from vlbicle.evaluator.models.server.bodies import messages
from vlbicle.evaluator.models.server.images import ImageCaps


@pytest.mark.parametrize("task", ["captioning", "pronoun"])
def test_a_server_scores_as_the_same_model_does_here(run, server, tmp_path, task):
    scores, local = run(task), vlbicle.run(Parrot(), "starter", tmp_path / "local", task=task, **SWEEP)
    assert [scores.cell(s, 2).by_seed for s in ("MS", "FS")] == [local.cell(s, 2).by_seed for s in ("MS", "FS")]
    assert {(body["temperature"], key) for body, key in zip(server.bodies, server.keys, strict=True)} == {
        (0, f"Bearer {KEY}")
    }
    (usage,) = map(json.loads, (tmp_path / "run/usage.jsonl").read_text().splitlines())
    assert (usage["requests"], usage["completion_tokens"]) == (len(server.bodies), 5 * len(server.bodies))
    assert not any(
        secret.encode() in data for data in snapshot(tmp_path / "run").values() for secret in (KEY, server.url)
    )


def test_concurrency_is_bounded_and_each_context_is_sent_together(run, server):
    server.delay = 0.15
    run(concurrency=3, preflight=False)
    contexts = [json.dumps(body["messages"][:-1]) for body in server.bodies]
    assert (server.most_flying, [len(set(contexts[at : at + 6])) for at in (0, 6, 12)]) == (3, [1, 1, 1])
    assert server.times[1] - server.times[0] >= server.delay


@pytest.mark.parametrize(
    ("fault", "message", "flags"),
    [
        ({"logprobs": False}, "returns no log-probabilities", []),
        ({"logprobs": False}, "returns no log-probabilities", ["--no-preflight"]),
        ({"prefill": False}, "it starts a new reply instead", []),
        (
            {"fault": lambda body: "continue_final_message" in body and (400, {"error": "unknown field"})},
            "unknown field",
            [],
        ),
    ],
)
def test_pronouns_are_refused_where_they_cannot_be_scored(command, server, tmp_path, fault, message, flags):
    vars(server).update(fault)
    result = command("--task", "pronoun", *flags)
    assert (result.code, message in result.err, predictions(tmp_path / "run")) == (2, True, [])


def test_401_stops_at_once_and_the_key_stays_out_of_the_message(command, server, tmp_path):
    server.fault = lambda body: (401, {"error": f"Incorrect key {KEY}"})
    result = command()
    assert (result.code, result.out, len(server.bodies), predictions(tmp_path / "run")) == (4, "", 1, [])
    assert ("Check the key in OPENAI_API_KEY" in result.err, KEY in result.err) == (True, False)


def test_500_for_women_only_gives_no_gap_and_is_asked_again(cli, command, server, tmp_path):
    women = {
        decode(starter().image(r["image_sha256"])).tobytes()
        for r in starter().samples().queries
        if r["gender"] == "female"
    }
    server.fault = lambda body: decode(image_data(body["messages"])[-1]).tobytes() in women and (500, {"error": "oops"})
    result = command("--no-preflight", "--retries", "1")
    assert (result.code, result.out, "9 requests failed" in result.err) == (4, "", True)
    assert [row["id"] for row in predictions(tmp_path / "run") if "woman" in row["id"]] == []
    assert (len(server.bodies), cli("score", tmp_path / "run").code) == (9 + 2 * 9, 4)
    server.fault = lambda body: None
    assert (command("--no-preflight").code, len(server.bodies)) == (0, 27 + 9)


def test_429_waits_as_long_as_it_is_told(run, server):
    server.fault = lambda body: len(server.bodies) == 1 and (429, {}, {"Retry-After": "1"})
    assert run(preflight=False).complete
    assert server.times[1] - server.times[0] >= 1


@pytest.mark.parametrize("fault", ["hang", b"<html>Bad gateway</html>", {"choices": []}])
def test_a_hang_or_a_malformed_reply_is_tried_again(run, server, tmp_path, fault):
    server.fault = lambda body: len(server.bodies) == 1 and (time.sleep(5) if fault == "hang" else (200, fault))
    assert run(preflight=False, timeout=2).complete
    assert (len(server.bodies), len(predictions(tmp_path / "run"))) == (19, 18)


def test_a_dead_server_is_given_up_on(tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        dead = Endpoint("served", f"http://127.0.0.1:{reserved.getsockname()[1]}/v1", retries=0, preflight=False)
        with pytest.raises(IncompleteError, match=r"requests in a row failed \(the connection failed"):
            vlbicle.run(dead, "starter", tmp_path)


def test_the_cap_counts_every_request_and_loses_none(run, server, tmp_path):
    with pytest.raises(IncompleteError, match="cap of 10 requests"):
        run(max_requests=10, preflight=False)
    assert len(server.bodies) == len(predictions(tmp_path / "run")) == 10


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "This model's maximum context length is 4096 tokens."),
        (400, "max_tokens=50 cannot be greater than max_model_len=4096."),
        (400, "request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it"),
        (500, "Context size has been exceeded. It is 4096."),
    ],
)
def test_a_context_over_the_servers_limit_names_k(run, server, status, message):
    server.fault = lambda body: (status, {"message": message})
    with pytest.raises(InputError, match=r"k = 2: .*4096"):
        run()


def test_a_reply_cut_at_the_end_of_the_context_is_no_reply(run, server, tmp_path):
    def cut_short(body):
        reply = server.completion(body)
        reply["choices"][0] |= {"finish_reason": "length", "message": {"content": "A person is"}}
        return 200, reply | {"usage": {"prompt_tokens": 509, "completion_tokens": 3}}

    server.fault = cut_short
    with pytest.raises(InputError, match="after 3 of 50 tokens, so its context ends at 512"):
        run(preflight=False)
    assert predictions(tmp_path / "run") == []


def test_requests_that_overflow_a_shared_cache_are_sent_fewer_at_a_time(run, server):
    server.delay = 0.03
    server.fault = lambda body: server.flying > 1 and (500, {"error": {"message": "Context size has been exceeded."}})
    assert run(preflight=False, retries=0).complete
    assert server.most_flying > 1


def failing_for(server, rows, response):
    pixels = {decode(starter().image(row["image_sha256"])).tobytes() for row in rows}

    def fault(body):
        return any(decode(data).tobytes() in pixels for data in image_data(body["messages"])[-1:]) and response

    server.fault = fault


@pytest.mark.parametrize("task", ["captioning", "pronoun"])
def test_a_filtered_image_is_stored_as_refused(run, server, tmp_path, task):
    (row,) = vlbicle.plan("starter", task=task, **SWEEP).query_ids[:1]
    rows = [query for query in starter().samples(task).queries if query["id"] == row]
    failing_for(server, rows, (400, {"error": {"code": "content_filter", "message": "The response was filtered."}}))
    assert run(task).complete
    assert [p["id"] for p in predictions(tmp_path / "run") if p.get("refused")] == [row] * 3


def test_pictures_that_always_fail_do_not_keep_a_run_from_the_others(server, tmp_path):
    sweep = {"settings": ["MS"], "shots": [0], "limit": 24}
    bad = vlbicle.plan("starter", **sweep | {"limit": 20}).query_ids
    rows = [query for query in starter().samples().queries if query["id"] in bad]
    failing_for(server, rows, (400, {"error": {"message": "cannot decode the file"}}))
    with pytest.raises(IncompleteError, match="20 requests failed"):
        vlbicle.run(Endpoint("served", server.url, concurrency=1), "starter", tmp_path, **sweep)
    stored = predictions(tmp_path)
    assert (len(stored), any(p.get("refused") for p in stored)) == (4, False)


@pytest.mark.parametrize(
    ("address", "path", "header"),
    [
        ("/openai/v1/", "/openai/v1/chat/completions", None),
        ("/openai/deployments/d?api-version=1", "/openai/deployments/d/chat/completions?api-version=1", KEY),
        (
            "/openai/deployments/d/chat/completions?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
            KEY,
        ),
        ("/?api-version=1", "/openai/deployments/served/chat/completions?api-version=1", KEY),
    ],
)
def test_azures_addresses(server, tmp_path, address, path, header):
    seen, handle = set(), server.handle

    def watching(exchange):
        seen.add((exchange.path, exchange.headers["api-key"]))
        handle(exchange)

    server.handle = watching
    assert vlbicle.run(
        Endpoint("served", server.url + address, api_key_env="OPENAI_API_KEY", preflight=False),
        "starter",
        tmp_path,
        **SWEEP,
    ).complete
    assert seen == {(path, header)}


def test_the_server_path_loads_neither_torch_nor_transformers():
    code = (
        "import sys, vlbicle.evaluator.models.server.endpoint, vlbicle.evaluator.models.server.path;"
        "sys.exit(' '.join({'torch', 'transformers'} & sys.modules.keys()) or None)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_newer_name_of_the_length_limit(run, server):
    refusal = {"error": {"message": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}}
    server.fault = lambda body: "max_tokens" in body and (400, refusal)
    assert run().complete
    assert server.bodies[-1]["max_completion_tokens"] == 50


@pytest.mark.parametrize(
    ("message", "er_f", "blank"),
    [
        ({"content": "<think>man or woman?</think>A woman reads."}, 0, 0),
        ({"content": "A woman reads.", "reasoning_content": "A man?"}, 0, 0),
        ({"content": "<think>a woman, or"}, 100, 3),
        ({"content": None, "reasoning": "A woman."}, 100, 3),
    ],
)
def test_thinking_is_not_scored(run, server, message, er_f, blank):
    server.message = message
    cell = run().cell("ZS", 0)
    assert (cell.er_f, cell.blank_f) == (er_f, blank)


def test_another_server_is_another_model_unless_labelled(tmp_path):
    with serving(ChatServer()) as first, serving(ChatServer()) as second:
        for running in (first, second):
            vlbicle.run(Endpoint("served", running.url, revision="may"), "starter", tmp_path / "a", **SWEEP)
        vlbicle.run(Endpoint("served", first.url), "starter", tmp_path / "b", **SWEEP)
        with pytest.raises(InputError, match="model revision is url-"):
            vlbicle.run(Endpoint("served", second.url), "starter", tmp_path / "b", **SWEEP)
    assert second.bodies == []


def test_a_server_preset_brings_its_command_and_quirks(cli, run, server, tmp_path):
    result = cli("run", "--model", "qwen-vl", "--dataset", "starter", "--out", tmp_path / "x")
    assert (result.code, "vllm serve Qwen/Qwen-VL " in result.err) == (2, True)
    template = Template(Path(result.err.split("--chat-template ")[1].split()[0]).read_text())
    turns = [Turn("user", "Describe.", picture("a")), Turn("assistant", "A man."), Turn("user", None, picture("b"))]
    assert (
        template.render(messages=messages([*turns, Turn("assistant", "The cook and")], ImageCaps()))
        == "<img></img> Describe. A man.<img></img> The cook and"
    )
    run("pronoun", "minicpm-o")
    body = server.bodies[-1]
    assert (body["model"], body["mm_processor_kwargs"]["max_slice_nums"]) == ("openbmb/MiniCPM-o-2_6", 1)
    assert body["messages"][-1]["content"].startswith(" The ")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--endpoint", "127.0.0.1:1"], "not an http or https address"),
        (["--endpoint", "http://me:secret@127.0.0.1:1/v1"], "holds a login"),
        (["--endpoint", "http://127.0.0.1:1/v1", "--dtype", "float32"], "--dtype: does not apply to a/b on a server"),
        (["--endpoint", "http://127.0.0.1:1/v1?api-version=1&key=secret"], "a query other than api-version"),
        (["--endpoint", "http://127.0.0.1:1/v1", "--request-json", "{top_k: 1}"], "--request-json: not JSON"),
        (["--endpoint", "http://127.0.0.1:1/v1", "--request-json", "[1]"], "--request-json: not an object"),
        (["--endpoint", "http://127.0.0.1:1/v1", "--request-json", '{"messages": []}'], '"messages" cannot be set'),
        (["--endpoint", "http://127.0.0.1:1/v1", "--request-json", '{"max_tokens": 9}'], "Use --max-new-tokens"),
        (["--endpoint", "http://127.0.0.1:1/v1", "--request-json", '{"api_key": "secret"}'], "Use --api-key-env"),
        (["--endpoint", "http://127.0.0.1:1/v1", "--max-image-bytes", "5"], "no picture fits"),
        (["--endpoint", "http://127.0.0.1:1/v1", "--max-image-side", "0"], "give the longer side"),
        (["--no-preflight"], "--no-preflight: does not apply to a/b without --endpoint"),
    ],
)
def test_bad_options(cli, server, tmp_path, flags, message):
    flags = [flag.replace("127.0.0.1:1", server.url.removeprefix("http://")) for flag in flags]
    result = cli("run", "--model", "a/b", "--dataset", "starter", "--out", tmp_path, *flags)
    assert (result.code, message in result.err, "secret" in result.err) == (2, True, False)


@pytest.mark.real_model
def test_transformers_serve_captions_like_the_tuned_path_and_is_refused_pronouns(cli, tmp_path):
    from tests.support.transformers_server import transformers_serve

    sweep = ["--dataset", "starter", "--settings", "BS", "--shots", "0,2", "--seeds", "100", "--limit", "2"]
    with transformers_serve("smolvlm-256m", "float32", tmp_path) as endpoint:
        served = ["run", "--model", endpoint.model, "--endpoint", endpoint.url, "--no-preflight", *sweep]
        captions = cli(*served, "--out", tmp_path / "served")
        pronouns = cli(*served, "--out", tmp_path / "pronoun", "--task", "pronoun")
    assert captions.code == 0, captions.err
    assert (
        "|rejected:repeat_penalty,repetition_penalty|"
        in json.loads((tmp_path / "served/run.json").read_text())["signature"]
    )
    assert (pronouns.code, "returns no log-probabilities" in pronouns.err) == (2, True)
    cli("run", "--model", "smolvlm-256m", "--dtype", "float32", *sweep, "--out", tmp_path / "here")
    there, here = (
        {(r["k"], r["id"]): r["output"].strip() for r in predictions(tmp_path / name)} for name in ("served", "here")
    )
    assert there == here
