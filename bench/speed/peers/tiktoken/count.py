"""Count texts with tiktoken on one thread: count.py VOCABULARY_FOLDER TOKENIZER.

Reads a JSON list of texts, and prints their counts and the least CPU time of
three passes. The patterns are tiktoken's own; only its download is replaced.
"""

import base64
import json
import sys
import time
from pathlib import Path

import tiktoken
from tiktoken_ext import openai_public


def load_ranks(url: str, expected_hash: str) -> dict[bytes, int]:
    lines = (Path(sys.argv[1]) / url.rsplit("/", 1)[1]).read_bytes().splitlines()
    return {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, lines)}


def main() -> None:
    openai_public.load_tiktoken_bpe = load_ranks
    encoding = tiktoken.Encoding(**openai_public.ENCODING_CONSTRUCTORS[sys.argv[2]]())
    texts: list[str] = json.load(sys.stdin.buffer)
    times = []
    for _ in range(3):
        start = time.process_time()
        counts = [len(encoding.encode_ordinary(text)) for text in texts]
        times.append(time.process_time() - start)
    json.dump({"counts": counts, "seconds": min(times)}, sys.stdout)


if __name__ == "__main__":
    main()
