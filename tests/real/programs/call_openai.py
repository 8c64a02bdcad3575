"""Calls an OpenAI-style server with `openai`, and prints what came back as JSON. Argument: HOST:PORT."""

import json
import sys
import time

import openai

client = openai.OpenAI(base_url=f"http://{sys.argv[1]}/v1", api_key="unused", max_retries=0)


def chat(text, **options):
    messages = [{"role": "user", "content": text}]
    # With its prompt cache, llama.cpp may round differently the second time.
    same = {"temperature": 0, "extra_body": {"cache_prompt": False}}
    return client.chat.completions.create(model="smollm", messages=messages, **same, **options)


def error_of(call):
    try:
        call()
    except openai.APIStatusError as error:
        return [error.status_code, error.body]


answers = {
    "models": [model.id for model in client.models.list()],
    "whole": chat("What is the capital of France?", max_tokens=16).choices[0].message.content,
    "too long": error_of(lambda: chat("word " * 1000)),
}
began_at = time.monotonic()
answers["pieces"] = [
    (text, time.monotonic() - began_at)
    for chunk in chat("Tell a long story about a robot.", max_tokens=64, stream=True)
    if chunk.choices and (text := chunk.choices[0].delta.content)
]
print(json.dumps(answers))
