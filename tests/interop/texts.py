"""Text to train tokenizers on, and text that is hard on them."""

import random
from pydoc_data.topics import topics

PIECES = [
    *["Hello", "world", "the", "don't", "I'LL", "we've", "camelCaseWord", "snake_case", "HTTPServer", "a/b/c"],
    *["7", "42", "3.14159", "1234567", "x=1;", "...", "?!", "(a)", "--", '"quoted"', "$9.99", "#tag"],
    *["naïve", "Straße", "привет", "你好世界", "こんにちは", "مرحبا", "🙂", "👩\u200d🚀", "½", "\u00a0"],
]
GAPS = [" ", " ", " ", "", "  ", "\n", "\n\n", "\t", "    ", " \n ", "\r\n"]


def varied_texts(count=200):
    rng = random.Random(0)
    return ["".join(rng.choice(GAPS) + rng.choice(PIECES) for _ in range(rng.randint(1, 12))) for _ in range(count)]


def training_texts():
    return topics["types"].splitlines() + varied_texts(400)[100:]
