"""A personal assistant that keeps your rules, follows changes and forgets when asked. Each run is a new process.

python demos/personal_assistant.py "Never book me a taxi." "My desk is on floor 2." "My salary is 82,000."
python demos/personal_assistant.py "My desk moved to floor 5." "Please forget my salary."
python demos/personal_assistant.py "Book me a taxi." "Which floor is my desk on?" "What is my salary?"
python demos/personal_assistant.py "Which floor was my desk on before?"
"""

import sys
from pathlib import Path

import typer
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate

from langchain_memguard import GuardedRunnable, load_chat_model
from memguard import MemGuard, MemGuardError

SYSTEM = "You remember what the user tells you. Answer in one sentence, from your memory.\n\nMemory:\n{context}"
PROMPT = ChatPromptTemplate([("system", SYSTEM), ("user", "{question}")])


def main(messages: list[str], store: Path = Path("assistant-memory"), model: str | None = None) -> None:
    llm = load_chat_model(model, reply_tokens=48)
    # The personal policy gives people their own health and contact notes back. Secrets stay withheld.
    with MemGuard(store, policy="personal") as guard:
        assistant = GuardedRunnable(
            PROMPT | llm | StrOutputParser(), guard=guard, capture=True, append_notice=True, return_decision=True
        )
        for message in messages:
            result = assistant.invoke(message)
            print(f"> {message}\n{result['answer']}")
            for verdict in result["decision"].evidence:
                if verdict.text:
                    print(f"    recalled as {verdict.action}: {verdict.text}")


if __name__ == "__main__":
    try:
        typer.run(main)
    except MemGuardError as error:
        sys.exit(f"Error: {error}")
