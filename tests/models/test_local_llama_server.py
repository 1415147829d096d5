import openai
import pytest

from leeboard.models.base import Message, Request
from leeboard.models.local import LocalModel

pytestmark = pytest.mark.real_model


def test_llama_server_answers_and_counts_a_prompt_as_the_embedded_model_does(llama_server):
    question = "What is the capital of France?"
    with openai.OpenAI(base_url=llama_server, api_key="none", max_retries=0) as client:
        reply = client.chat.completions.create(
            model="any",
            messages=[{"role": "user", "content": question}],
            max_completion_tokens=12,
            temperature=0,
        )
    assert "Paris" in reply.choices[0].message.content
    request = Request((Message("user", question),), max_tokens=12)
    assert reply.usage.prompt_tokens == LocalModel("local:smollm2-135m").prompt_bound(request)
