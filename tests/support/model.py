"""A scripted model behind an OpenAI-style endpoint on loopback."""

import json
import re

from ..standin.server import Response, Server


class ScriptedModel:
    """Plays one step per turn, and then answers "done".

    A step is a `(tool, arguments)` pair, a list of those for one turn, a final answer as text
    (which ends a subagent's turn), or a function. That is given the tool results so far, and
    returns a step or None.
    `$PROC` in an argument stands for the id of the latest background process.
    """

    def __init__(self, steps):
        self.steps = list(steps)
        self.tools, self.messages, self.failure = {}, [], None
        self._results = {}
        self._calls = 0
        self._server = Server(self._answer)
        self.url = f"{self._server.url}/v1"

    @property
    def results(self):
        return [self._results[key] for key in sorted(self._results)]

    def close(self):
        self._server.close()

    def _answer(self, request):
        if not request.path.endswith("/chat/completions"):
            return Response(404, b"{}")
        body = json.loads(request.body)
        # Hermes offers no tools in its side jobs, such as naming the conversation.
        message = self._turn(body) if body.get("tools") else {"content": "done"}
        choice = {
            "index": 0,
            "delta" if body.get("stream") else "message": {"role": "assistant", **message},
            "finish_reason": "tool_calls" if "tool_calls" in message else "stop",
        }
        reply = json.dumps({"id": "scripted", "model": "scripted", "choices": [choice]})
        if not body.get("stream"):
            return Response(200, reply.encode(), {"Content-Type": "application/json"})
        events = f"data: {reply}\n\ndata: [DONE]\n\n"
        return Response(200, events.encode(), {"Content-Type": "text/event-stream"})

    def _turn(self, body):
        self.messages = body["messages"]
        self.tools = self.tools or {t["function"]["name"]: t["function"] for t in body["tools"]}
        for message in self.messages:
            if message["role"] == "tool":
                self._results.setdefault(message["tool_call_id"], message["content"])
        step = self._next_step()
        if isinstance(step, str):
            return {"content": step}
        calls = step if isinstance(step, list) else [step]
        return {"tool_calls": [self._call(index, *call) for index, call in enumerate(calls)]}

    def _call(self, index, name, arguments):
        if name not in self.tools and "tool_call" in self.tools:  # later versions defer tools
            name = "process_manage" if name == "process" else name
            name, arguments = "tool_call", {"calls": [{"name": name, "arguments": arguments}]}
        processes = re.findall(r"proc_[0-9a-f]+", " ".join(self.results)) or ["$PROC"]
        call = {"name": name, "arguments": json.dumps(arguments).replace("$PROC", processes[-1])}
        self._calls += 1
        return {
            "index": index,
            "id": f"call_{self._calls:04}",
            "type": "function",
            "function": call,
        }

    def _next_step(self):
        while self.steps and not self.failure:
            step = self.steps.pop(0)
            try:
                step = step(self.results) if callable(step) else step
            except BaseException as failure:  # raised again on the thread that started the run
                self.failure, step = failure, None
            if step is not None:
                return step
        return "done"
