"""The terminal's side: answers to queries, and a screen to replay output on."""

import codecs
import re

import pyte

COLS, ROWS = 120, 40

STRING = rb"\x1b[\]P_][^\x07\x1b]*"
ESCAPE = re.compile(STRING + rb"(?:\x07|\x1b\\)|\x1b\[[0-?]*[ -/]*[@-~]")
UNFINISHED = re.compile(rb"(?:" + STRING + rb"\x1b?|\x1b(?:\[[0-?]*[ -/]*)?)\Z")
INVISIBLE = re.compile(
    STRING + rb"(?:\x07|\x1b\\)|\x1b\[(?:[0-?]*[mn]|(?:[<=>][0-?]*|\?(?=u)|[0-?]*[ -/])[@-~])"
)
ANSWERS = {  # query -> answer of an xterm-like terminal; None stands for the cursor position
    rb"\[6n": None,
    rb"\[5n": b"\x1b[0n",
    rb"\[0?c": b"\x1b[?62;22c",
    rb"\[>0?c": b"\x1b[>1;10;0c",
    rb"\[>0?q": b"\x1bP>|ptybench\x1b\\\\",
    rb"\[\?996n": b"\x1b[?997;1n",
    rb"\[\?(1004|2004|2026)\$p": b"\x1b[?\\1;2$y",
    rb"\[\?(\d+)\$p": b"\x1b[?\\1;0$y",
    rb"\[14t": b"\x1b[4;%d;%dt" % (ROWS * 16, COLS * 8),
    rb"\[18t": b"\x1b[8;%d;%dt" % (ROWS, COLS),
    rb"\]11;\?": b"\x1b]11;rgb:0000/0000/0000\x1b\\\\",
    rb"\](1\d|4;\d+);\?": b"\x1b]\\1;rgb:cccc/cccc/cccc\x1b\\\\",
}
QUERY = re.compile(rb"\x1b(?:" + b"|".join(ANSWERS) + rb")")


class Screen(pyte.Screen):
    """pyte plus scroll up/down and repeat; keeps rows that scroll away for text() to report."""

    def __init__(self) -> None:
        super().__init__(COLS, ROWS)
        csi = {"S": "scroll_up", "T": "scroll_down", "b": "repeat"}
        extras = {"csi": pyte.Stream.csi | csi, "events": pyte.Stream.events | set(csi.values())}
        self.stream = type("Stream", (pyte.Stream,), extras)(self)
        self.decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self.gone: list[str] = []

    def feed(self, data: bytes) -> None:
        data = INVISIBLE.sub(b"", data).replace(b"\x1b[s", b"\x1b7").replace(b"\x1b[u", b"\x1b8")
        self.stream.feed(self.decode(data))

    def row(self, y: int) -> str:
        line = self.buffer[y]
        return "".join([line[x].data for x in range(COLS)]).rstrip()

    def text(self) -> str:
        rows, self.gone = self.gone + [self.row(y) for y in range(ROWS)], []
        return "\n".join(rows)

    def index(self) -> None:
        top, bottom = self.margins or (0, ROWS - 1)
        if self.cursor.y == bottom:
            self.gone.append(self.row(top))
        super().index()

    def scroll_up(self, count: int = 1, down: bool = False) -> None:
        y, (top, bottom) = self.cursor.y, self.margins or (0, ROWS - 1)
        self.cursor.y = top if down else bottom
        for _ in range(count or 1):
            (self.reverse_index if down else self.index)()
        self.cursor.y = y

    def scroll_down(self, count: int = 1) -> None:
        self.scroll_up(count, down=True)

    def repeat(self, count: int = 1) -> None:
        self.draw(self.buffer[self.cursor.y][self.cursor.x - 1].data * (count or 1))
