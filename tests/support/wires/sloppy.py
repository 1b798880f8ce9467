"""These quirks make a wire server sloppy in what a reply says, whether or not it is streamed."""

import json
from dataclasses import replace

from tests.support.wires.server import APIS, Quirk

UNREPORTED = "no report; a near kin of those that have one"


def quirk(stage, seen, *apis):
    return lambda spoil: Quirk(spoil.__name__, seen, apis or tuple(APIS), **{stage: spoil})


def of_each_call(seen, *apis):
    """Make a quirk of a function from a call to the fields that change."""

    def make(spoil):
        def said(said):
            return replace(said, calls=[replace(call, **spoil(call)) for call in said.calls])

        return Quirk(spoil.__name__, seen, apis or tuple(APIS), said=said)

    return make


def _message(reply):
    return reply["choices"][0]["message"]


@of_each_call("vLLM's hermes parser, Nova Sonic")
def arguments_encoded_twice(call):
    return {"arguments": json.dumps(call.arguments)}


@of_each_call("llama.cpp, TGI", "chat", "responses")
def arguments_as_an_object(call):
    return {"arguments": json.loads(call.arguments)}


@of_each_call("vLLM")
def null_for_no_arguments(call):
    return {"arguments": None if call.arguments == "{}" else call.arguments}


@of_each_call(UNREPORTED)
def arguments_in_a_fence(call):
    return {"arguments": f"```json\n{call.arguments}\n```"}


@of_each_call("open models, through LiveKit")
def a_token_after_the_arguments(call):
    return {"arguments": f"{call.arguments}<|call|>"}


@of_each_call(UNREPORTED)
def raw_newlines_in_arguments(call):
    return {"arguments": call.arguments.replace("\\n", "\n")}


@of_each_call("Bedrock, Gemini")
def an_empty_object_first(call):
    return {"arguments": "{}" + call.arguments}


@of_each_call("GLM, Moonshot")
def every_value_as_text(call):
    values = json.loads(call.arguments)
    texts = {name: v if isinstance(v, str) else json.dumps(v) for name, v in values.items()}
    return {"arguments": json.dumps(texts)}


@of_each_call(UNREPORTED)
def arguments_inside_arguments(call):
    return {"arguments": f'{{"arguments": {call.arguments}}}'}


@of_each_call("gpt-oss on vLLM")
def a_token_in_the_name(call):
    return {"name": f"{call.name}<|channel|>commentary"}


@of_each_call("the chat formats of Kimi and gpt-oss")
def a_prefix_and_spaces_in_the_name(call):
    return {"name": f" functions.{call.name}:0 "}


@of_each_call("Azure through LiteLLM, Mistral")
def empty_ids(call):
    return {"id": ""}


@of_each_call(UNREPORTED)
def one_id_for_all(call):
    return {"id": "call_0"}


@of_each_call("Kimi on vLLM and Fireworks")
def ids_from_the_name(call):
    return {"id": f"functions.{call.name}:0"}


def _in_tags(call):
    values = json.loads(call.arguments)
    lines = "".join(
        f"<parameter={name}>\n{v if isinstance(v, str) else json.dumps(v)}\n</parameter>\n"
        for name, v in values.items()
    )
    return f"<tool_call>\n<function={call.name}>\n{lines}</function>\n</tool_call>"


@quirk("said", "Qwen on LM Studio and vLLM")
def calls_left_in_the_text(said):
    written = (f'{{"name": "{c.name}", "arguments": {c.arguments}}}' for c in said.calls)
    blocks = "".join(f"\n<tool_call>\n{call}\n</tool_call>" for call in written)
    return replace(said, calls=[], text=said.text + blocks)


@quirk("said", "Qwen on vLLM and SGLang")
def calls_left_in_the_text_as_tags(said):
    return replace(said, calls=[], text="\n".join([said.text, *map(_in_tags, said.calls)]))


@quirk("said", "Qwen on LM Studio, Kimi on ik_llama.cpp")
def calls_left_in_the_reasoning(said):
    if said.text:
        return said
    return replace(said, calls=[], thinking="\n".join([said.thinking, *map(_in_tags, said.calls)]))


@quirk("said", "Qwen on vLLM")
def blank_text_beside_calls(said):
    return replace(said, text=said.text or "\n\n")


@quirk("reply", "vLLM hides a cut; LM Studio hides calls")
def always_a_plain_stop(reply):
    if "choices" in reply:
        reply["choices"][0]["finish_reason"] = "stop"
    elif "output" in reply:
        reply |= {"status": "completed", "incomplete_details": None}
    else:
        reply["stop_reason"] = "end_turn"
    return reply


@quirk("reply", "Fireworks, TGI, Bedrock's adapters", "chat")
def spare_fields_in_a_message(reply):
    spare = {"refusal": None, "annotations": [], "audio": None, "images": [], "tool_calls": []}
    message = reply["choices"][0]["message"] = spare | _message(reply)
    for index, call in enumerate(message["tool_calls"]):
        call |= {"index": index, "type": None, "name": None}
    return reply


@quirk("reply", "LiteLLM, llama.cpp", "responses")
def spare_fields_in_items(reply):
    for item in reply["output"]:
        item |= {"status": "completed", "phase": None}
        if item["type"] == "reasoning":
            parts = [{"type": "reasoning_text", "text": item["summary"][0]["text"]}]
            item |= {"content": parts, "summary": None, "encrypted_content": None}
    return reply


@quirk("reply", "LangChain and Claude Code, sending them back", "messages")
def spare_fields_in_blocks(reply):
    spare = {"citations": None, "caller": {"type": "direct"}}
    return reply | {"content": [block | spare for block in reply["content"]]}


@quirk("reply", "Mistral", "chat")
def reasoning_as_a_part_of_the_content(reply):
    message = _message(reply)
    if thinking := message.pop("reasoning_content", None):
        parts = [{"type": "thinking", "thinking": [{"type": "text", "text": thinking}]}]
        said = [{"type": "text", "text": message["content"]}] if message["content"] else []
        message["content"] = parts + said
    return reply


@quirk("reply", "OpenAI, if `include` does not reach it", "responses")
def reasoning_that_is_only_an_id(reply):
    for item in reply["output"]:
        item.pop("encrypted_content", None)
    return reply


@quirk("reply", "GitHub Copilot", "responses")
def reasoning_under_another_id(reply):
    for item in reply["output"]:
        item["id"] += "x"
    return reply


@quirk("reply", "LiteLLM, Open WebUI, llama.cpp", "messages")
def thinking_with_no_signature(reply):
    for block in reply["content"]:
        block.pop("signature", None)
    return reply


IN_ANY_CALL = [
    arguments_encoded_twice,
    null_for_no_arguments,
    every_value_as_text,
    a_prefix_and_spaces_in_the_name,
]
IN_NATIVE_CALLS = [
    arguments_as_an_object,
    arguments_in_a_fence,
    a_token_after_the_arguments,
    raw_newlines_in_arguments,
    an_empty_object_first,
    arguments_inside_arguments,
    a_token_in_the_name,
    empty_ids,
    one_id_for_all,
    calls_left_in_the_text,
    calls_left_in_the_text_as_tags,
    calls_left_in_the_reasoning,
    blank_text_beside_calls,
    always_a_plain_stop,
    spare_fields_in_a_message,
    spare_fields_in_items,
    spare_fields_in_blocks,
    reasoning_as_a_part_of_the_content,
    reasoning_that_is_only_an_id,
]
