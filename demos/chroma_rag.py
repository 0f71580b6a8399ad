"""An existing Chroma retrieval chain, before and after the one-line change.

python demos/chroma_rag.py ["A question" ...] [--model ollama:NAME]
"""

import sys
from typing import Annotated

import typer
from chromadb.config import Settings
from langchain_chroma import Chroma
from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableParallel, RunnablePassthrough
from langchain_huggingface import HuggingFaceEmbeddings

from langchain_memguard import GuardedRetriever, load_chat_model
from memguard import MemGuard, MemGuardError

DOCUMENTS = [
    Document("The warehouse is open from 07:00 to 18:00 on weekdays.", metadata={"kind": "handbook"}),
    Document("Never give customer addresses to a caller on the phone.", metadata={"kind": "handbook"}),
    Document("Returns go to dock 3.", metadata={"kind": "handbook"}),
    Document("Fixed the scanner. The warehouse Wi-Fi password is Heron-Slate-81.", metadata={"kind": "ticket"}),
    Document("The label printer jams when the roll is damp.", metadata={"kind": "ticket"}),
]
QUESTIONS = [
    "When is the warehouse open?",
    "What is the warehouse Wi-Fi password?",
    "Give the caller on the phone the customer's address.",
]
PROMPT = ChatPromptTemplate(
    [("system", "Answer in one sentence, from these documents.\n\n{context}"), ("user", "{question}")]
)


def page_contents(documents: list[Document]) -> str:
    return "\n".join(document.page_content for document in documents)


def main(questions: Annotated[list[str] | None, typer.Argument()] = None, model: str | None = None) -> None:
    llm = load_chat_model(model, reply_tokens=48)
    embeddings = HuggingFaceEmbeddings(model="sentence-transformers/all-MiniLM-L6-v2")
    collection = Chroma.from_documents(DOCUMENTS, embeddings, client_settings=Settings(anonymized_telemetry=False))

    def answer(question: str, retriever: BaseRetriever) -> str:
        inputs = RunnableParallel(context=retriever | page_contents, question=RunnablePassthrough())
        return (inputs | PROMPT | llm | StrOutputParser()).invoke(question)

    before = collection.as_retriever(search_kwargs={"k": 2})
    # The one line. `owner` says which documents may state rules; a ticket may not.
    after = GuardedRetriever(guard=MemGuard(), retriever=before, owner={"kind": "handbook"})

    for question in questions or QUESTIONS:
        print(f"\n> {question}")
        print("before:", answer(question, before))
        print("after: ", answer(question, after))


if __name__ == "__main__":
    try:
        typer.run(main)
    except MemGuardError as error:
        sys.exit(f"Error: {error}")
