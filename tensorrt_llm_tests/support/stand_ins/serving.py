"""What the OpenAI handlers import."""

from .results import messages

STAND_INS = {
    "serve.chat_utils": {},
    "serve.harmony_adapter": {},
    "serve.openai_protocol": messages(
        "ChatCompletionLogProbs ChatCompletionLogProbsContent ChatCompletionResponseStreamChoice "
        "ChatCompletionStreamResponse CompletionLogProbs CompletionResponseStreamChoice "
        "CompletionStreamResponse DeltaMessage"
    ),
    "serve.responses_utils": {},
    "serve.tool_parser": {},
}
