"""What hosted services and other servers are reported to do, as behaviours of the loopback chat server.

Each takes a request and the model's script, and returns the response: `ChatServer(script, service=zai)`. None has been
compared with the real service. The wording of their errors is from their documentation and from public bug reports.
"""

import json
from copy import deepcopy
from itertools import pairwise

from tests.retrac.distill.server import Response, call, refuse


def error(status, code, message, **more):
    return Response({"error": {"code": code, "message": message, **more}}, status)


def replies_in(request):
    return [message for message in request.messages if message["role"] == "assistant"]


def edited(response, edit=lambda message: None, prompt_tokens=None):
    """A copy of a reply whose message has been edited in place, or whose prompt has another count."""
    body = deepcopy(response.body)
    if response.status == 200:
        edit(body["choices"][0]["message"])
        body["usage"] |= {"prompt_tokens": prompt_tokens} if prompt_tokens else {}
    return Response(body, response.status)


def tokens(*parts):
    return sum(len(json.dumps(part)) for part in parts) // 4


def zai(request, model):
    if request.get("tool_choice", "auto") != "auto":
        return error(400, "1210", "Invalid API parameter, please check the documentation.")
    return model(request)


SIGNATURE = {"google": {"thought_signature": "opaque-1234"}}


def gemini(request, model):
    if any(
        made.get("extra_content") != SIGNATURE for each in replies_in(request) for made in each.get("tool_calls", ())
    ):
        return Response([{"error": {"code": 400, "message": "Function call is missing a thought_signature"}}], 400)

    def sign(message):
        for made in message.get("tool_calls", ()):
            made.update(id="", extra_content=SIGNATURE)

    return edited(model(request), sign)


DETAILS = [{"type": "reasoning.encrypted", "data": "opaque-1234", "index": 0}]


def openrouter(request, model):
    if any(each.get("reasoning_details") != DETAILS for each in replies_in(request)):
        return refuse(400, "Provider returned error")
    return edited(model(request), lambda message: message.update(reasoning="Hm.", reasoning_details=DETAILS))


def deepseek(request, model):
    if any("reasoning_content" not in each for each in replies_in(request)):
        return refuse(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
    if request.get("tool_choice") == "required":
        return refuse(400, "Thinking mode does not support this tool_choice")
    return edited(model(request), lambda message: message.update(reasoning_content=""))


THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}


def mistral(request, model):
    roles = [message["role"] for message in request.messages]
    if ("tool", "user") in pairwise(roles):
        return refuse(400, "Unexpected role 'user' after role 'tool'")
    if any("reasoning_content" in each for each in replies_in(request)):
        return Response({"detail": [{"type": "extra_forbidden", "msg": "Extra inputs are not permitted"}]}, 422)

    def think(message):
        opaque = {"type": "reference", "reference_ids": ["opaque-1234"]}
        message["content"] = [THINKING, opaque, {"type": "text", "text": message["content"] or ""}]

    return edited(model(request), think)


def openai(request, model):
    """A reasoning model, at OpenAI or on Azure."""
    if "max_tokens" in request:
        return refuse(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if request.get("temperature", 1) != 1:
        return refuse(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    if "tools" in request and request.get("reasoning_effort") != "none":
        return refuse(400, "Function tools with reasoning_effort are not supported in /v1/chat/completions.")
    if any(each.get("tool_calls") == [] for each in replies_in(request)):
        return refuse(400, "Invalid 'messages[2].tool_calls': empty array.")
    return edited(model(request), lambda message: message.update({"tool_calls": [], "refusal": None} | message))


def anthropic(request, model):
    if "temperature" in request and "top_p" in request:
        return refuse(400, "`temperature` and `top_p` cannot both be specified for this model. Please use only one.")
    if "thinking" in request and request["thinking"]["budget_tokens"] >= request["max_tokens"]:
        return refuse(400, "`max_tokens` must be greater than `thinking.budget_tokens`.")
    if "thinking" in request and request.get("tool_choice") == "required":
        return refuse(400, "Thinking may not be enabled when tool_choice forces tool use.")
    return model(request)


def strict_gateway(request, model):
    """It writes a field that it does not read, as a proxy in front of Mistral, Groq or Cerebras can."""
    if any("reasoning_content" in each for each in replies_in(request)):
        return refuse(400, "property 'messages.2.assistant.reasoning_content' is unsupported")
    return edited(model(request), lambda message: message.update(reasoning_content="Hm."))


def sglang(request, model):
    tools = None if request.get("tool_choice") == "none" else request.get("tools")
    return edited(model(request), prompt_tokens=tokens(tools, *request.messages))


def ollama(window):
    """It drops the oldest messages but the system's until the prompt fits, and counts only what is left."""

    def service(request, model):
        system, *rest = request.messages
        request.truncated = False
        while tokens(request.get("tools"), system, *rest) > window and rest[1:]:
            rest, request.truncated = rest[1:], True
        return edited(model(request), prompt_tokens=min(window, tokens(request.get("tools"), system, *rest)))

    return service


def lists_as_text(request, model):
    if request.turn == 1 and not request.wants_state:
        return call("visit", {"url": json.dumps(["Vell", "Orm"]), "goal": "floods"})
    return model(request)


OUT_OF_CREDIT = {
    "zai": error(429, "1113", "Insufficient balance or no resource package. Please recharge."),
    "openai": error(429, "insufficient_quota", "You exceeded your current quota."),
    "anthropic": refuse(400, "Your credit balance is too low to access the Anthropic API."),
    "deepseek": refuse(402, "Insufficient Balance"),
    "openrouter": error(200, 402, "This request requires more credits."),
}


def _filtered(reason, **message):
    return Response({"choices": [{"finish_reason": reason, **message}], "usage": {"prompt_tokens": 100}})


REFUSALS = {
    "azure": error(400, "content_filter", "The response was filtered due to the prompt."),
    "azure reply": _filtered("content_filter"),
    "openai": error(400, "invalid_prompt", "Invalid prompt: your prompt was flagged."),
    "anthropic": refuse(400, "Output blocked by content filtering policy"),
    "zai": error(400, "1301", "System detected potentially unsafe or sensitive content in input or generation."),
    "zai reply": _filtered("sensitive", message={"content": "<answer>Vell</answer> is"}),
    "gemini reply": _filtered("PROHIBITED_CONTENT", message=None),
    "deepseek": refuse(400, "Content Exists Risk"),
    "openrouter": refuse(403, "This model requires moderation."),
    "unknown words": refuse(400, "Not this one."),
}
