"""Seeded Markdown for replies, with numbered marker words whose display can be timed."""

import itertools
import random
import re
from collections.abc import Iterator

LAST_MARKER, MARKER = "MK99999", re.compile(r"MK\d{5}")
PACED_DELTA_COUNT = 2000
BURST_BYTES = 200_000
DELTA_CHARS = 18

WORDS = re.findall(
    r"\w+",
    "a an the of to in is was for with and but that it on by order refund customer parcel invoice"
    " warehouse shipped delivered cancelled payment address kettle balance review limit request"
    " approval tomorrow replacement quantity discount carrier tracking returned damaged status",
)
CJK_PHRASES = [
    *("订单已经发货。", "退款需要审批，", "请核对金额和地址。", "终端里的宽字符占两列。"),
    *("荷物は明日届きます。", "返金を確認しました。", "주문이", "배송되었습니다."),
]
INLINE_STYLES = ["**{}**", "*{}*", "`{}`", "~~{}~~", "[{}](https://shop.example/help)"]
CODE_LINES = {
    "javascript": ["const {0} = items.map((it) => it.{1} * {2});", "// {0} {1} @", "}} // @"],
    "python": ['{0} = lookup("{1}", {2})', "for {0}_id in range({2}):  # @", "    yield {1}  # @"],
    "sql": ["select {0}_id from {1}s where total > {2};", "-- {0} {1} @", "limit {2}; -- @"],
    "json": ['{{"{0}": {2}, "note": "@"}}', '{{"{0}": ["{1}", null, {2}]}}'],
}


def generate_phrase(rng: random.Random, min_words: int, max_words: int) -> str:
    """About one word in eight is `@`, which becomes a marker, and one in ten is styled."""
    words = rng.choices(WORDS, k=rng.randint(min_words, max_words))
    templates = rng.choices(["{}", "@", *INLINE_STYLES], [38, 6, 2, 1, 1, 0.2, 0.2], k=len(words))
    return " ".join(template.format(word) for template, word in zip(templates, words))


def generate_heading(rng: random.Random) -> str:
    return f"{'#' * rng.randint(1, 3)} {generate_phrase(rng, 2, 6)}"


def generate_paragraph(rng: random.Random) -> str:
    return " ".join(f"The {generate_phrase(rng, 4, 18)}." for _ in range(rng.randint(1, 5)))


def generate_cjk_paragraph(rng: random.Random) -> str:
    return " ".join(rng.choices([*CJK_PHRASES, "@"], k=rng.randint(4, 24)))


def generate_quote(rng: random.Random) -> str:
    return "\n".join(f"> The {generate_phrase(rng, 4, 24)}" for _ in range(rng.randint(1, 3)))


def generate_list(rng: random.Random) -> str:
    is_ordered, lines = rng.random() < 0.4, []
    for number in range(1, rng.randint(3, 9)):
        marker = f"{number}. " if is_ordered else "- "
        lines.append(f"{marker}The {generate_phrase(rng, 2, 16)}")
        for _ in range(rng.choice([0, 0, 0, 1, 2])):
            lines.append(f"{' ' * len(marker)}- The {generate_phrase(rng, 2, 8)}")
    return "\n".join(lines)


def generate_code(rng: random.Random) -> str:
    language = rng.choice(list(CODE_LINES))
    templates = rng.choices(CODE_LINES[language], k=rng.randint(2, 14))
    lines = [it.format(*rng.choices(WORDS, k=2), rng.randrange(1000)) for it in templates]
    return "\n".join([f"```{language}", *lines, "```"])


def generate_table(rng: random.Random) -> str:
    column_count = rng.randint(2, 5)
    rows = [rng.choices(WORDS, k=column_count), ["---"] * column_count]
    for _ in range(rng.randint(2, 8)):
        phrases = [generate_phrase(rng, 1, 2) for _ in range(column_count - 1)]
        rows.append([*phrases, f"{rng.uniform(1, 500):.2f}"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


BLOCK_WEIGHTS = {
    generate_paragraph: 6,
    generate_list: 4,
    generate_heading: 3,
    generate_code: 2,
    generate_table: 2,
    generate_cjk_paragraph: 2,
    generate_quote: 1,
}


def generate_blocks(seed: int) -> Iterator[str]:
    """Yields blocks without end, each followed by a blank line."""
    rng, marker_numbers = random.Random(seed), itertools.count()
    while True:
        [generate] = rng.choices(list(BLOCK_WEIGHTS), list(BLOCK_WEIGHTS.values()))
        yield re.sub("@", lambda _: f"MK{next(marker_numbers):05}", generate(rng)) + "\n\n"


def generate_markdown(seed: int, min_bytes: int) -> str:
    blocks, text = generate_blocks(seed), bytearray()
    while len(text) < min_bytes:
        text += next(blocks).encode()
    return text.decode()


def split_into_deltas(text: str) -> list[str]:
    return [text[index : index + DELTA_CHARS] for index in range(0, len(text), DELTA_CHARS)]


def generate_paced_deltas(seed: int) -> list[str]:
    """`PACED_DELTA_COUNT` deltas of one word each: whole blocks, then plain words."""
    deltas: list[str] = []
    for block in generate_blocks(seed):
        words = re.findall(r"\S+\s*", block)
        if len(deltas) + len(words) >= PACED_DELTA_COUNT:
            break
        deltas += words
    return [*deltas, *["word "] * (PACED_DELTA_COUNT - 1 - len(deltas)), LAST_MARKER + "\n"]


def generate_burst_deltas(seed: int) -> list[str]:
    return [*split_into_deltas(generate_markdown(seed, BURST_BYTES)), LAST_MARKER + "\n"]
