"""Seeded texts that try a tokenizer: accents, CJK, emoji, odd spaces and special tokens."""

import random

PIECES = [
    *["the", "Cat", "sat", "on", "mats", "don't", "WE'LL", "I've", "it's", "unhappiness", "2026"],
    *["3.14", "a_b", "$5", "(", ")", "?!", "--", "...", "'", '"', "\u201c", "\u2014", "\u00bf"],
    *["caf\u00e9", "cafe\u0301", "\u00c5ngstr\u00f6m", "\u0130stanbul", "stra\u00dfe", "\ufb01n"],
    *["\u039f\u0394\u039f\u03a3", "\u041f\u0440\u0438\u0432\u0435\u0442", "\u0939\u093f\u0902"],
    *["\u4e2d\u6587", "\u65e5\u672c\u8a9e", "\u304c\u30d1", "\ud55c\uae00", "\u3002", "\U00020000"],
    *["\U0001f600", "\U0001f468\u200d\U0001f469", "\u2764\ufe0f", "\U0001f1eb\U0001f1f7", "\u00bd"],
    *["\u200b", "\u00ad", "\ufffd", "\ue000", "\x07", "\x1c", "\u180e", "x" * 101, "ab" * 50],
    *["[SEP]", "[MASK]", "[unk]", "<|endoftext|>", "<|endof"],
]
SPACES = [
    *[" "] * 12,
    *[""] * 4,
    *["  ", "   ", "\t", "\n", "\n\n", " \n ", "\n\n\n", "\u00a0", "\u2003 ", "\u3000", "\x0b"],
    *["\u0085", "\u2028"],
]


def odd_texts(count: int, seed: int) -> list[str]:
    draw = random.Random(seed)
    return [
        "".join(draw.choice(SPACES) + draw.choice(PIECES) for _ in range(draw.randrange(10)))
        + draw.choice(["", *SPACES])
        for _ in range(count)
    ]
